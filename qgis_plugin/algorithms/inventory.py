"""List the sites in many scenes."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ..process import Failure
from ..sources import Source
from .base import Parameters
from .scanning import EXTENT, LAYERS, TERMS, ScanningAlgorithm

FOLDER, SOURCES, TARGET = "FOLDER", "SOURCES", "TARGET"
REGISTER, REGISTER_LAYER, SCHEDULER, OVERWRITE = "REGISTER", "REGISTER_LAYER", "SCHEDULER", "OVERWRITE"
MATCH_DISTANCE, COLLECTION, WHEN = "MATCH_DISTANCE", "COLLECTION", "WHEN"
TARGETS = {"tpp": "Power plants", "aircraft": "Aircraft"}


class Inventory(ScanningAlgorithm):
    ID, TITLE = "inventory", "Inventory many scenes"
    HELP = f"""Scans many scenes into one list in which each site stands once. The scenes may differ in CRS, \
resolution and date. One that cannot be read is named in the log, and the others are finished.
With a register of known sites, each is marked detected, uncertain, gone, not detected or not covered, with dates.
Run it into the same GeoPackage again, and only new or changed scenes are scanned; ids and verdicts are kept.
{TERMS}"""

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        rasters, folder = QgsProcessing.SourceType.TypeRaster, QgsProcessingParameterFile.Behavior.Folder
        self.add_explained(
            QgsProcessingParameterMultipleLayers(LAYERS, "Raster layers", rasters, optional=True),
            "Files, or services such as XYZ tiles, which are read in the area of interest or round each known site.",
        )
        self.add_explained(
            QgsProcessingParameterFile(FOLDER, "Folder of scenes or deliveries", folder, optional=True),
            "Masks and thumbnails in it are skipped.",
        )
        self.addParameter(QgsProcessingParameterEnum(TARGET, "What to find", list(TARGETS.values()), defaultValue=0))
        self.add_explained(
            QgsProcessingParameterFile(REGISTER, "Register of known sites, as a file", optional=True),
            "A CSV or XLSX file with latitude and longitude columns, or a vector file.",
        )
        self.add_explained(
            QgsProcessingParameterFeatureSource(REGISTER_LAYER, "Register of known sites, as a layer", optional=True),
            "In place of the file.",
        )
        self.add_scan_parameters()
        double = QgsProcessingParameterNumber.Type.Double
        self.add_advanced(
            QgsProcessingParameterNumber(MATCH_DISTANCE, "Match distance, in metres", double, None, True, minValue=1),
            "How far a find may lie from its site. Not set: 1,000 for plants, 500 for aircraft.",
        )
        self.add_advanced(
            QgsProcessingParameterString(SOURCES, "Further sources, one a line", multiLine=True, optional=True),
            "Patterns such as D:/imagery/*.tif, URLs, CSV lists of scenes, and STAC catalogues or APIs.",
        )
        self.add_advanced(
            QgsProcessingParameterString(COLLECTION, "STAC collection (--collection)", optional=True),
            "Which one to search, in a STAC API.",
        )
        self.add_advanced(
            QgsProcessingParameterString(WHEN, "STAC dates (--when)", optional=True), "Such as 2018-01-01/2024-12-31."
        )
        self.add_advanced(
            QgsProcessingParameterString(SCHEDULER, "Dask scheduler", optional=True),
            "Its address. The workers must be able to read the scenes.",
        )
        self.add_explained(
            QgsProcessingParameterBoolean(OVERWRITE, "Overwrite an existing result, instead of updating it", False),
            "Scenes that are not chosen now are dropped from it. Verdicts are kept.",
        )
        self.add_outputs("Inventory")

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self.take_layers(self.parameterAsLayerList(parameters, LAYERS, context))
        further = self.parameterAsString(parameters, SOURCES, context).splitlines()
        typed = filter(None, map(str.strip, [self.parameterAsFile(parameters, FOLDER, context), *further]))
        self.sources += map(Source, typed)
        if not (self.sources or self.pictures):
            raise Failure("There is nothing to scan. Choose raster layers, a folder or further sources.")
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        target = list(TARGETS)[self.parameterAsEnum(parameters, TARGET, context)]
        area = self.area(parameters, context, self.parameterAsExtentCrs(parameters, EXTENT, context))
        options = []
        if register := self._register(parameters, context):
            options += ["--register", register]
        elif area is None and self.has_service():
            raise Failure("An imagery service has no end. Choose a register, an extent or an area of interest.")
        if metres := self.parameterAsDouble(parameters, MATCH_DISTANCE, context):
            options += ["--match-distance", str(metres)]
        for option, name in (("--collection", COLLECTION), ("--when", WHEN), ("--scheduler", SCHEDULER)):
            if text := self.parameterAsString(parameters, name, context).strip():
                options += [option, text]
        if self.parameterAsBoolean(parameters, OVERWRITE, context):
            options.append("--overwrite")
        title = f"Inventory of {TARGETS[target].lower()}"
        return self.scan_into_result("inventory", target, area, options, title, parameters, context, feedback)

    def _register(self, parameters: Parameters, context: QgsProcessingContext) -> str:
        path = self.parameterAsFile(parameters, REGISTER, context)
        sites = self.features(parameters, REGISTER_LAYER, context)
        if path and sites is not None:
            raise Failure("The register is given both as a file and as a layer. Clear one of them.")
        return path if sites is None else str(sites.as_file())
