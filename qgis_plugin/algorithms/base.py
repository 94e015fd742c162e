"""What every algorithm shares: its names, its outputs, and running the command towards them."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputBoolean,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterVectorDestination,
)
from qgis.PyQt.QtGui import QIcon

from ..command import run_command
from ..layers import table_uri, why_not_saved
from ..resources import icon, icon_path
from ..results import GroupResult
from ..workspace import folder_for, is_temporary

OUTPUT, REPORT, COMPLETE = "OUTPUT", "REPORT", "COMPLETE"
Parameters = dict[str, Any]


class CommandAlgorithm(QgsProcessingAlgorithm):
    ID: str
    TITLE: str
    HELP: str
    TABLE = "detections"  # the GeoPackage layer that is the algorithm's result
    variables: Mapping[str, str] | None = None  # for the command's environment

    def name(self) -> str:
        return self.ID

    def displayName(self) -> str:
        return self.TITLE

    def shortHelpString(self) -> str:
        return self.HELP

    def icon(self) -> QIcon:
        return icon(self.ID)

    def svgIconPath(self) -> str:
        return icon_path(self.ID)

    def createInstance(self) -> CommandAlgorithm:
        return type(self)()

    def checkParameterValues(self, parameters: Parameters, context: QgsProcessingContext) -> tuple[bool, str]:
        output = parameters.get(OUTPUT)
        path = output.sink.staticValue() if isinstance(output, QgsProcessingOutputLayerDefinition) else output
        # Edits are held by row number, so after a new scan they would be saved onto other objects.
        if reason := why_not_saved(str(path), context.project()):
            return False, reason
        return super().checkParameterValues(parameters, context)

    def add_outputs(self, description: str) -> None:
        polygons = QgsProcessing.SourceType.TypeVectorPolygon
        self.addParameter(QgsProcessingParameterVectorDestination(OUTPUT, description, polygons))
        self.addParameter(
            QgsProcessingParameterFileDestination(
                REPORT, "Report", "HTML files (*.html)", optional=True, createByDefault=False
            )
        )
        self.addOutput(QgsProcessingOutputBoolean(COMPLETE, "Every scene could be read"))

    def write_result(
        self,
        command: list[str],
        title: str,
        parameters: Parameters,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> Parameters:
        """Run the executable and arguments of `command` into the outputs. `title` names the loaded group."""
        destination = self.parameterAsOutputLayer(parameters, OUTPUT, context)
        # Asking for the destination has queued the bare file for loading. One of its layers is queued instead.
        to_load = context.layersToLoadOnCompletion()
        details = to_load.pop(destination, None)
        context.setLayersToLoadOnCompletion(to_load)

        final = Path(destination).absolute()
        report = self.parameterAsFileOutput(parameters, REPORT, context)
        complete = run_into(final, command, ["--report", report] if report else [], feedback, self.variables)

        uri = table_uri(final, self.TABLE) if final.suffix.lower() == ".gpkg" else str(final)
        if details is not None:
            title += "" if complete else " (incomplete)"
            GroupResult(title, self.TABLE, details.project).attach_to(details)
            context.addLayerToLoadOnCompletion(uri, details)
        return {OUTPUT: uri, COMPLETE: complete, **({REPORT: report} if report else {})}


def run_into(
    output: Path,
    command: list[str],
    extras: list[str],
    feedback: QgsProcessingFeedback,
    variables: Mapping[str, str] | None,
) -> bool:
    """As `run_command`. `extras` are arguments that may differ between a cancelled run and the one that resumes it."""
    # The command resumes by its output's path, and QGIS makes up a new temporary one for each run.
    written = folder_for(command) / output.name if is_temporary(output) else output
    complete = run_command(command[0], [*command[1:], "-o", str(written), *extras], feedback, variables)
    if written != output:
        for path in written.parent.iterdir():
            shutil.move(path, output.parent / path.name)
    return complete
