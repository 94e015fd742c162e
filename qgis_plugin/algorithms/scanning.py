"""The parameters that the algorithms which read imagery share, and the options that they become."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsRasterLayer,
)

from ..command import find_command, working_gsd_m
from ..process import Failure
from ..rendering import LayerPicture, forget_rendering
from ..sources import Source, as_arguments, login_variables, source_of
from ..vectors import Features
from .base import CommandAlgorithm, Parameters

LAYERS, EXTENT, AOI, MASK, MIN_SCORE = "LAYERS", "EXTENT", "AOI", "MASK", "MIN_SCORE"
MODEL, MODEL_GSD, BANDS, DATE, DEVICE = "MODEL", "MODEL_GSD", "BANDS", "DATE", "DEVICE"
CLOUDS, HEIGHT, ZOOM = "CLOUDS", "HEIGHT", "ZOOM"
DEVICES = ["auto", "cpu", "cuda"]
DETECTOR_FILES = "Models (*.safetensors *.onnx)"
POLYGONS = [QgsProcessing.SourceType.TypeVectorPolygon]
TERMS = "The bundled models are for research and non-commercial use."


class ScanningAlgorithm(CommandAlgorithm):
    def add_scan_parameters(self) -> None:
        """A field's name includes the command's option, if the command's messages ask for that."""
        double = QgsProcessingParameterNumber.Type.Double
        self.add_explained(QgsProcessingParameterExtent(EXTENT, "Extent", optional=True), "Scan only this rectangle.")
        self.add_explained(
            QgsProcessingParameterFeatureSource(AOI, "Area of interest", POLYGONS, optional=True),
            "Scan only these polygons, and count the finds in each.",
        )
        self.add_explained(
            QgsProcessingParameterNumber(MIN_SCORE, "Minimum score", double, optional=True, minValue=0, maxValue=1),
            "From 0 to 1. Lower finds more, and more of it is wrong. Not set: the model's own threshold.",
        )
        self.add_advanced(
            QgsProcessingParameterFeatureSource(MASK, "Cloud or other ground to leave out", POLYGONS, optional=True),
            "These polygons are not scanned and are no part of the coverage.",
        )
        self.add_advanced(
            QgsProcessingParameterFile(MODEL, "Model file", optional=True, fileFilter=DETECTOR_FILES),
            "A model made by geodetect train, or a YOLO detector as ONNX, in place of the bundled one.",
        )
        self.add_advanced(
            QgsProcessingParameterNumber(
                MODEL_GSD, "Metres a pixel of an ONNX model (--model-gsd)", double, None, True, minValue=0.01
            ),
            "The resolution of the pictures that it was trained on.",
        )
        self.add_advanced(
            QgsProcessingParameterString(DATE, "Date of the imagery", optional=True),
            "Such as 2024-05-31. Not set: it is taken from the imagery's metadata or file name.",
        )
        self.add_advanced(
            QgsProcessingParameterBoolean(CLOUDS, "Detect cloud", True),
            "Ground under cloud is left out of the coverage, so that nothing there is called missing.",
        )
        self.add_advanced(
            QgsProcessingParameterString(HEIGHT, "Height of the ground", optional=True),
            "Metres above the ellipsoid, or the path of a DEM. Only for a scene that is placed by RPCs.",
        )
        whole = QgsProcessingParameterNumber.Type.Integer
        self.add_advanced(
            QgsProcessingParameterNumber(
                ZOOM, "Zoom level of tiles (--zoom)", whole, optional=True, minValue=0, maxValue=30
            ),
            "Not set: the level that suits the model.",
        )
        self.add_bands_and_device()

    def add_bands_and_device(self) -> None:
        self.add_advanced(
            QgsProcessingParameterString(BANDS, "Red, green and blue bands (--bands)", optional=True),
            "Band numbers of the file, such as 5,3,2. Not set: they are chosen from its tags.",
        )
        self.add_advanced(
            QgsProcessingParameterEnum(DEVICE, "Device", DEVICES, defaultValue=0),
            "cuda needs an NVIDIA GPU and a command that was installed with PyTorch.",
        )

    def add_explained(self, parameter: QgsProcessingParameterDefinition, explanation: str) -> None:
        parameter.setHelp(explanation)
        self.addParameter(parameter)

    def add_advanced(self, parameter: QgsProcessingParameterDefinition, explanation: str) -> None:
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        self.add_explained(parameter, explanation)

    def features(self, parameters: Parameters, name: str, context: QgsProcessingContext) -> Features | None:
        if not parameters.get(name):
            return None
        source = self.parameterAsSource(parameters, name, context)
        if source is None:
            raise Failure(self.invalidSourceError(parameters, name))
        return Features.of_source(source)

    def area(
        self, parameters: Parameters, context: QgsProcessingContext, crs: QgsCoordinateReferenceSystem
    ) -> Features | None:
        """The polygons or the extent. An extent comes in `crs`, and is taken to be in it if it names none."""
        polygons = self.features(parameters, AOI, context)
        if not parameters.get(EXTENT):
            return polygons
        if polygons is not None:
            raise Failure("Both an extent and an area of interest are given. Clear one of them.")
        return Features.of_geometry(self.parameterAsExtentGeometry(parameters, EXTENT, context, crs), crs)

    def take_layers(self, layers: Sequence[QgsRasterLayer]) -> None:
        """Copy what is needed from the layers, which belong to the thread that prepares the algorithm."""
        found = [(layer, source_of(layer)) for layer in layers]
        self.sources = [source for _, source in found if source is not None]
        self.pictures = [LayerPicture(layer) for layer, source in found if source is None]

    def scan_into_result(
        self,
        verb: str,
        target: str,
        area: Features | None,
        options: list[str],
        title: str,
        parameters: Parameters,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> Parameters:
        """Run `scan` or `inventory` on the sources, and on the pictures once they are rendered."""
        executable, rendered = find_command(feedback), []
        options = [*self.scan_options(target, area, parameters, context), *options]
        self.variables = login_variables(self.sources)
        steps = QgsProcessingMultiStepFeedback(len(self.pictures) + 1, feedback)
        for number, picture in enumerate(self.pictures, 1):
            model = self.parameterAsFile(parameters, MODEL, context) or target
            gsd_m = self.parameterAsDouble(parameters, MODEL_GSD, context) or working_gsd_m(executable, model, feedback)
            outline = area.outline_in(picture.crs, context.transformContext()) if area else None
            rendered += picture.render(outline, gsd_m, steps)
            steps.setCurrentStep(number)
        sources = [*self.sources, *(Source(str(path)) for path in rendered)]
        command = [executable, verb if len(sources) == 1 else "inventory", *as_arguments(sources), *options]
        try:
            return self.write_result(command, title, parameters, context, steps)
        finally:
            for path in () if feedback.isCanceled() else rendered:
                forget_rendering(path)

    def has_service(self) -> bool:
        return any(source.is_service for source in self.sources)

    def bands_and_device(self, parameters: Parameters, context: QgsProcessingContext) -> list[str]:
        bands = self.parameterAsString(parameters, BANDS, context).strip()
        device = DEVICES[self.parameterAsEnum(parameters, DEVICE, context)]
        return ["--device", device, *(["--bands", bands] if bands else [])]

    def scan_options(
        self, target: str, area: Features | None, parameters: Parameters, context: QgsProcessingContext
    ) -> list[str]:
        model = self.parameterAsFile(parameters, MODEL, context)
        options = ["--model", model] if model else ["--target", target]
        if gsd_m := self.parameterAsDouble(parameters, MODEL_GSD, context):
            options += ["--model-gsd", str(gsd_m)]
        options += self.bands_and_device(parameters, context)
        for option, features in (("--aoi", area), ("--mask", self.features(parameters, MASK, context))):
            if features is not None:
                options += [option, str(features.as_file())]
        if date := self.parameterAsString(parameters, DATE, context).strip():
            options += ["--date", date]
        if not self.parameterAsBoolean(parameters, CLOUDS, context):
            options += ["--clouds", "off"]
        if height := self.parameterAsString(parameters, HEIGHT, context).strip():
            options += ["--height", height]
        if parameters.get(ZOOM) not in (None, ""):
            options += ["--zoom", str(self.parameterAsInt(parameters, ZOOM, context))]
        if parameters.get(MIN_SCORE) not in (None, ""):
            options += ["--min-score", str(self.parameterAsDouble(parameters, MIN_SCORE, context))]
        return options
