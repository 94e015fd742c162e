"""The Set Up dialog, and the notice that offers it while there is no working command."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsFeedback, QgsSettings, QgsTask
from qgis.gui import QgisInterface, QgsFileWidget, QgsMessageBarItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
)

from ..command import INSTALL_REMEDY, SETTING, find_command
from ..process import Failure
from ..resources import plugin_version, wheel_address
from .causes import SetupError
from .installation import installer_for, private_command
from .installer import Installer

EXPLANATION = (
    "Install puts geodetect in a private folder of your QGIS profile and downloads the libraries that it needs, "
    "and a Python if this computer has none that fits. "
    "QGIS's own Python is left as it is, and you can go on working meanwhile. "
    "Add PyTorch afterwards only if you want to train models or use a GPU: it takes up to 6 GB."
)


Step = Callable[[Installer], None]


def install(installer: Installer) -> None:
    QgsSettings().setValue(SETTING, "")  # an environment that fails its trial must not pass the check at start-up
    installer.install(wheel_address())
    installer.try_scan(private_command())
    QgsSettings().setValue(SETTING, private_command())


def add_torch(installer: Installer) -> None:
    installer.add(wheel_address(), "torch")
    installer.try_scan(private_command())


class SetupTask(QgsTask):
    """Check the command, after an installation step if one is given. A quick check asks only for its version."""

    logged = pyqtSignal(str)

    def __init__(self, description: str, step: Step | None = None, is_quick: bool = False) -> None:
        super().__init__(description, QgsTask.Flag.CanCancel)
        self.step = step
        self.is_quick = is_quick
        self.feedback = QgsFeedback()
        self.message = "Cancelled."

    def run(self) -> bool:
        try:
            installer = installer_for(self.logged.emit, self.feedback)
            if self.step is not None:
                self.step(installer)
            command = find_command(self.feedback)
            is_tried = self.step is not None and Path(command) == Path(private_command())
            if not (self.is_quick or is_tried):
                installer.try_scan(command)
            self.message = f"geodetect {plugin_version()} is {'installed' if self.is_quick else 'ready'}: {command}"
        except (Failure, SetupError, OSError) as failure:
            if not self.feedback.isCanceled():
                self.message = str(failure).replace(INSTALL_REMEDY, "Press Install")
            return False
        return True

    def cancel(self) -> None:
        self.feedback.cancel()
        super().cancel()


class SetupDialog(QDialog):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__(iface.mainWindow())
        self.iface = iface
        self.task: SetupTask | None = None
        self.notice: QgsMessageBarItem | None = None
        self.setWindowTitle("Set up geodetect")
        self.resize(640, 420)

        self.status = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText, styleSheet="font-weight: bold")
        self.chooser = QgsFileWidget()
        self.chooser.setToolTip("Leave this empty unless you have installed geodetect yourself.")
        self.chooser.lineEdit().editingFinished.connect(self._choose)
        self.chooser.fileChanged.connect(self._choose_unless_typing)
        self.log = QPlainTextEdit(readOnly=True, placeholderText="The installation's log appears here.")
        self.busy = QProgressBar(maximum=0, visible=False)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.hide)
        self.install_button = buttons.addButton("Install", QDialogButtonBox.ButtonRole.ActionRole)
        self.install_button.clicked.connect(self.install)
        self.torch_button = buttons.addButton("Add PyTorch", QDialogButtonBox.ButtonRole.ActionRole)
        self.torch_button.clicked.connect(self.add_torch)
        self.stop_button = buttons.addButton("Stop", QDialogButtonBox.ButtonRole.ActionRole)
        self.stop_button.clicked.connect(lambda: self.task and self.task.cancel())

        layout = QFormLayout(self)
        layout.addRow(self.status)
        layout.addRow(QLabel(EXPLANATION, wordWrap=True))
        layout.addRow("Command", self.chooser)
        for widget in (self.log, self.busy, buttons):
            layout.addRow(widget)

    def open_and_check(self) -> None:
        self.show()
        self.raise_()
        if not self._is_installing():
            self.check()

    def check(self, is_quick: bool = False) -> None:
        self.log.clear()
        self._start(SetupTask("Checking geodetect", is_quick=is_quick))

    def install(self) -> None:
        self.show()
        self.log.clear()
        self._start(SetupTask("Installing geodetect", install))

    def add_torch(self) -> None:
        self.log.clear()
        self._start(SetupTask("Adding PyTorch", add_torch))

    def shut_down(self) -> None:
        """Abandon the running task, and take the notice down."""
        task, self.task = self.task, None
        if task is not None:
            task.cancel()
        if self.notice is not None and not sip.isdeleted(self.notice):
            self.iface.messageBar().popWidget(self.notice)
        self.notice = None

    def _is_installing(self) -> bool:
        return self.task is not None and self.task.step is not None

    def _choose_unless_typing(self) -> None:
        if not self.chooser.lineEdit().hasFocus():
            self._choose()

    def _choose(self) -> None:
        if self.chooser.filePath() != QgsSettings().value(SETTING, "", type=str):
            QgsSettings().setValue(SETTING, self.chooser.filePath())
            self.check()

    def _start(self, task: SetupTask) -> None:
        self.shut_down()
        self.task = task
        task.logged.connect(self.log.appendPlainText)
        task.taskCompleted.connect(lambda: self._finish(task, ready=True))
        task.taskTerminated.connect(lambda: self._finish(task, ready=False))
        self._show(f"{task.description()}…", can_install=False)
        QgsApplication.taskManager().addTask(task)

    def _finish(self, task: SetupTask, ready: bool) -> None:
        if task is not self.task:
            return
        self.task = None
        self._show(task.message, can_install=not ready and task.step is not add_torch)
        if self.isVisible():
            return
        bar = self.iface.messageBar()
        if not ready and task.step is add_torch:
            bar.pushWarning("geodetect", "PyTorch was not added. Set Up has the log.")
        elif not ready:
            self.notice = bar.createMessage("geodetect", "It needs setting up before the first scan.")
            self.notice.layout().addWidget(QPushButton("Install", clicked=self.install))
            self.notice.layout().addWidget(QPushButton("Details", clicked=self.open_and_check))
            bar.pushWidget(self.notice, Qgis.MessageLevel.Warning, 0)
        elif task.step is not None:
            bar.pushSuccess("geodetect", "It is installed and ready.")

    def _show(self, status: str, can_install: bool) -> None:
        self.status.setText(status)
        self.install_button.setEnabled(can_install)
        self.chooser.setFilePath(QgsSettings().value(SETTING, "", type=str))
        self.torch_button.setEnabled(
            self.task is None and not can_install and self.chooser.filePath() == private_command()
        )
        self.chooser.setEnabled(not self._is_installing())
        self.stop_button.setVisible(self._is_installing())
        self.busy.setVisible(self._is_installing())
