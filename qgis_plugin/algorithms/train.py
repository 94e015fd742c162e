"""Train a model on the user's own labels."""

from __future__ import annotations

from itertools import count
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
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QCoreApplication, QThread
from qgis.utils import iface

from ..command import find_command
from ..layers import file_of, open_sibling, table_of, why_not_saved
from ..process import Failure
from ..results import COMPANIONS
from ..sources import as_arguments, login_variables
from ..vectors import Features
from ..workspace import is_temporary
from .base import OUTPUT, Parameters, run_into
from .scanning import AOI, LAYERS, MODEL, POLYGONS, ScanningAlgorithm

LABELS, START, MINUTES = "LABELS", "START", "MINUTES"
MODEL_FILES = "Models (*.safetensors)"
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
        labels = QgsProcessingParameterVectorLayer(LABELS, "Reviewed result, or other labels", POLYGONS)
        model = QgsProcessingParameterFileDestination(OUTPUT, "Model", MODEL_FILES)
        if (result := _result_at_hand()) is not None:
            labels.setGuiDefaultValueOverride(result.id())
            if not is_temporary(path := Path(file_of(result))):
                model.setGuiDefaultValueOverride(str(_free_model_path(path)))
        self.add_explained(labels, "Any layer of a reviewed result, or a box or outline for each object.")
        self.add_explained(
            QgsProcessingParameterMultipleLayers(LAYERS, "Scenes", rasters, optional=True),
            "Not needed for a result, which knows its own.",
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
        self.addParameter(model)

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self.take_layers(self.parameterAsLayerList(parameters, LAYERS, context))
        if self.pictures:
            raise Failure(f"{self.pictures[0].name} can be read only by QGIS. Export it as a GeoTIFF first.")
        layer = self.parameterAsVectorLayer(parameters, LABELS, context)
        if layer is None:
            raise Failure(self.invalidSourceError(parameters, LABELS))
        if _is_of_result(layer):
            # A result goes whole: its near misses hold verdicts too, and its coverage says what was looked at.
            self.labels = file_of(layer)
            if reason := why_not_saved(self.labels, context.project()):
                raise Failure(reason)
        elif not self.sources:
            raise Failure(f"{layer.name()} is no result of a scan, so it does not name its imagery. Choose the scenes.")
        else:
            self.labels = str(Features.of_source(self.parameterAsSource(parameters, LABELS, context)).as_file())
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        command = [find_command(feedback), "train", *as_arguments(self.sources)]
        command += [*(["--labels"] if self.sources else []), self.labels, "--overwrite"]
        command += ["--minutes", str(self.parameterAsDouble(parameters, MINUTES, context))]
        command += self.bands_and_device(parameters, context)
        chosen = list(STARTS)[self.parameterAsEnum(parameters, START, context)]
        if start := self.parameterAsFile(parameters, MODEL, context) or chosen:
            command += ["--from", start]
        if (area := self.features(parameters, AOI, context)) is not None:
            command += ["--aoi", str(area.as_file())]
        output = Path(self.parameterAsFileOutput(parameters, OUTPUT, context)).absolute()
        run_into(output, command, [], feedback, login_variables(self.sources))
        return {OUTPUT: str(output)}


def _is_of_result(layer: QgsVectorLayer) -> bool:
    """A layer that the user has added to the same GeoPackage is not."""
    return table_of(layer) in ("", "detections", *COMPANIONS) and open_sibling(layer, "candidates") is not None


def _result_at_hand() -> QgsVectorLayer | None:
    """For the dialog: the detections of the active layer's result, else the topmost."""
    if iface is None or QThread.currentThread() != QCoreApplication.instance().thread():
        return None
    layers = (node.layer() for node in QgsProject.instance().layerTreeRoot().findLayers())
    results = [layer for layer in layers if isinstance(layer, QgsVectorLayer) and table_of(layer) == "detections"]
    active = file_of(iface.activeLayer()) if iface.activeLayer() is not None else ""
    return min(results, key=lambda layer: file_of(layer) != active, default=None)


def _free_model_path(result: Path) -> Path:
    paths = (result.with_name(f"{result.stem}-model-{number}.safetensors") for number in count(1))
    return next(path for path in paths if not path.exists())
