"""Scan one raster layer."""

from __future__ import annotations

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
    QgsProcessingParameterRasterLayer,
)

from ..command import find_command, working_gsd_m
from ..layers import scene_of
from ..process import Failure
from ..rendering import LayerPicture, forget_rendering
from .base import Parameters
from .scanning import MODEL, TERMS, ScanningAlgorithm

INPUT = "INPUT"
SHARED_HELP = f"""
A file is read directly. XYZ tiles, WMS and other layers are first rendered over the extent or the area of interest.
A GeoPackage also holds the near misses and the ground that was really scanned. Check the doubtful finds in \
Raster &gt; geodetect &gt; Review; your verdicts are kept when you scan into the same file again.
After Cancel, the same settings resume the scan.
{TERMS}"""


class Detect(ScanningAlgorithm):
    TARGET: str
    FINDS: str

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_explained(QgsProcessingParameterRasterLayer(INPUT, "Imagery"), "Any raster layer or file.")
        self.add_scan_parameters()
        self.add_outputs(self.FINDS)

    def tags(self) -> list[str]:
        return ["object detection", "find", "satellite", "aerial", "imagery", self.TARGET]

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Copy what is needed from the layer, which belongs to this thread."""
        layer = self.parameterAsRasterLayer(parameters, INPUT, context)
        if layer is None or not layer.isValid():
            raise Failure(self.invalidRasterError(parameters, INPUT))
        self.title = f"{self.FINDS} in {layer.name()}"
        self.crs = layer.crs()
        self.imagery = scene_of(layer) or LayerPicture(layer)
        self.crs_was_assigned = self.crs.isValid() and self.crs != layer.dataProvider().crs()
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        executable = find_command(feedback)
        area = self.area(parameters, context, self.crs)
        options = [*self.scan_options(self.TARGET, area, parameters, context), "--overwrite"]
        if isinstance(self.imagery, str):
            if self.crs_was_assigned:
                options += ["--crs", self.crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)]
            command = [executable, "scan", self.imagery, *options]
            return self.write_result(command, self.title, parameters, context, feedback)

        steps = QgsProcessingMultiStepFeedback(2, feedback)
        gsd_m = working_gsd_m(executable, self.parameterAsFile(parameters, MODEL, context) or self.TARGET, feedback)
        rendered = self.imagery.render(area and area.outline_in(self.crs, context.transformContext()), gsd_m, steps)
        steps.setCurrentStep(1)
        try:
            command = [executable, "scan", str(rendered), *options]
            return self.write_result(command, self.title, parameters, context, steps)
        finally:
            if not feedback.isCanceled():
                forget_rendering(rendered)


class DetectAircraft(Detect):
    ID, TITLE, TARGET, FINDS = "detectaircraft", "Detect aircraft", "aircraft", "Aircraft"
    HELP = (
        f"Finds aircraft on the ground in satellite or aerial imagery, and gives each a box and a score.{SHARED_HELP}"
    )


class DetectPowerPlants(Detect):
    ID, TITLE, TARGET, FINDS = "detectpowerplants", "Detect power plants", "tpp", "Power plants"
    HELP = (
        "Finds thermal power plants in satellite or aerial imagery, and gives each a box, a score and its parts, "
        f"such as cooling towers.{SHARED_HELP}"
    )
