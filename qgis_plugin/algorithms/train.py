"""Train a model on the user's own labels."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterVectorLayer,
)

from ..command import find_command
from ..layers import file_of, table_of, why_not_saved
from ..process import Failure
from ..vectors import Features
from .base import OUTPUT, Parameters, run_into
from .scanning import AOI, LAYERS, MODEL, MODEL_FILES, POLYGONS, ScanningAlgorithm

LABELS, START, MINUTES = "LABELS", "START", "MINUTES"
STARTS = {"": "As the labels suggest", "aircraft": "Aircraft", "tpp": "Power plants", "imagenet": "ImageNet"}


class Train(ScanningAlgorithm):
    ID, TITLE = "train", "Train a model"
    HELP = """Fine-tunes a model on your own imagery and labels. Choose the file that it writes as the model file of a \
detection.
From a reviewed result it learns what you accepted, drew and rejected; finds with no verdict are ignored.
It needs PyTorch: press Add PyTorch in Raster &gt; geodetect &gt; Set Up.
A model that starts from a bundled one is, like it, for research and non-commercial use."""

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        rasters, double = QgsProcessing.SourceType.TypeRaster, QgsProcessingParameterNumber.Type.Double
        self.add_explained(QgsProcessingParameterMultipleLayers(LAYERS, "Scenes", rasters), "Layers that are files.")
        self.add_explained(
            QgsProcessingParameterVectorLayer(LABELS, "Labels", POLYGONS),
            "The detections layer of a reviewed result, or a box or outline for each object.",
        )
        self.add_explained(
            QgsProcessingParameterFeatureSource(AOI, "Where every object is labelled", POLYGONS, optional=True),
            "Other ground is ignored.",
        )
        self.add_explained(
            QgsProcessingParameterEnum(START, "Start from", list(STARTS.values()), defaultValue=0),
            "ImageNet suits a new kind of object. Its weights are downloaded.",
        )
        self.addParameter(QgsProcessingParameterNumber(MINUTES, "Minutes to train", double, 10, minValue=0.1))
        self.add_advanced(
            QgsProcessingParameterFile(MODEL, "Start from a model file", optional=True, fileFilter=MODEL_FILES),
            "In place of the choice above.",
        )
        self.add_bands_and_device()
        self.addParameter(QgsProcessingParameterFileDestination(OUTPUT, "Model", MODEL_FILES))

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self.sources = self.scenes(parameters, context)
        layer = self.parameterAsVectorLayer(parameters, LABELS, context)
        if layer is None:
            raise Failure(self.invalidSourceError(parameters, LABELS))
        if file_of(layer).lower().endswith(".gpkg") and table_of(layer) in ("detections", "candidates", ""):
            # A result goes whole: its near misses hold verdicts too, and its coverage says what was looked at.
            self.labels = file_of(layer)
            if reason := why_not_saved(self.labels, context.project()):
                raise Failure(reason)
        else:
            self.labels = str(Features.of_source(self.parameterAsSource(parameters, LABELS, context)).as_file())
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        command = [find_command(feedback), "train", *self.sources, "--labels", self.labels, "--overwrite"]
        command += ["--minutes", str(self.parameterAsDouble(parameters, MINUTES, context))]
        command += self.bands_and_device(parameters, context)
        chosen = list(STARTS)[self.parameterAsEnum(parameters, START, context)]
        if start := self.parameterAsFile(parameters, MODEL, context) or chosen:
            command += ["--from", start]
        if (area := self.features(parameters, AOI, context)) is not None:
            command += ["--aoi", str(area.as_file())]
        output = Path(self.parameterAsFileOutput(parameters, OUTPUT, context)).absolute()
        run_into(output, command, [], feedback)
        return {OUTPUT: str(output)}
