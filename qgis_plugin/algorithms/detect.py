"""Scan one raster layer."""

from __future__ import annotations

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterRasterLayer,
)

from ..process import Failure
from .base import Parameters
from .scanning import TERMS, ScanningAlgorithm

INPUT = "INPUT"
SHARED_HELP = f"""
For XYZ tiles, WMS and other services, choose an extent or an area of interest: only that ground is fetched.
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
        layer = self.parameterAsRasterLayer(parameters, INPUT, context)
        if layer is None or not layer.isValid():
            raise Failure(self.invalidRasterError(parameters, INPUT))
        self.title = f"{self.FINDS} in {layer.name()}"
        self.crs = layer.crs()
        self.take_layers([layer])
        self.crs_was_assigned = self.crs.isValid() and self.crs != layer.dataProvider().crs()
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        area, options = self.area(parameters, context, self.crs), ["--overwrite"]
        if area is None and self.has_service():
            raise Failure("An imagery service has no end. Choose an extent or an area of interest.")
        if self.crs_was_assigned and not (self.pictures or self.has_service()):
            options += ["--crs", self.crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)]
        return self.scan_into_result("scan", self.TARGET, area, options, self.title, parameters, context, feedback)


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
