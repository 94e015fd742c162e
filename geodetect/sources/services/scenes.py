"""From a service of any kind to its scenes."""

from geodetect.errors import SceneError, UsageError
from geodetect.raster.source import Source
from geodetect.sources.services.kinds import STAC_API, WMTS, XYZ, Service
from geodetect.sources.services.options import ServiceOptions
from geodetect.sources.services.tile_scenes import TileScenes
from geodetect.sources.services.wanted import Wanted
from geodetect.sources.services.wms import wms_layer
from geodetect.sources.services.wmts import wmts_layer
from geodetect.sources.services.xyz import is_complete, template_of, xyz_layer


def scenes_of(service: Service, wanted: Wanted, options: ServiceOptions, failures: dict[str, str]) -> list[Source]:
    """Searches and items that fail go into `failures`."""
    if service.kind == STAC_API:
        from geodetect.sources.services.stac_api import api_sources
        from geodetect.sources.stac import StacReader

        reader = StacReader(options, {})
        sources = api_sources(Source.of(service.address), reader, wanted, service.acquired)
        failures |= reader.failures
        if not sources and not reader.failures:
            raise SceneError(
                f"{service.name} has no item of that ground. Check --collection, --when and the coordinates."
            )
        return sources
    if service.kind != XYZ:
        layer = (wmts_layer if service.kind == WMTS else wms_layer)(service.address, options.client)
    elif is_complete(template_of(service.address)):
        layer = xyz_layer(service.address)
    else:
        raise UsageError(
            f"{service.name} lacks one of {{z}}, {{x}} and {{y}}. Give all three, and the level as --zoom."
        )
    acquired = wanted.date or service.acquired or layer.acquired
    return TileScenes(service.address, layer, wanted, options.client, options.zoom, acquired).sources()
