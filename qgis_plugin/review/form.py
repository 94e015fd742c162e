"""The widgets of the review panel, and what they say of a session."""

from __future__ import annotations

from pathlib import PureWindowsPath

from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QGridLayout,
    QGroupBox,
    QLabel,
    QProgressBar,
    QPushButton,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from .acquisitions import as_text
from .queues import FindQueue
from .session import Session

CONFIDENT_SCORE = 0.7
TEMPORARY_WARNING = "This result is temporary: QGIS deletes it on exit. To keep your verdicts, first scan into a file."


class Form(QWidget):
    def __init__(self) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.keys: dict[int, QPushButton] = {}
        self.results = _combo("The result to review")
        self.queues = QTabBar(focusPolicy=Qt.FocusPolicy.NoFocus, drawBase=False)
        self.queues.addTab("Finds")
        self.queues.addTab("Sites without a find")
        self.description, self.detail = _label(), _label()
        self.description.setStyleSheet("font-weight: bold")
        self.progress = QProgressBar(format="%v of %m decided")
        self.temporary = _label(TEMPORARY_WARNING)

        self.accept, self.reject = self._button("Accept", "A"), self._button("Reject", "R")
        self.back, self.next = self._button("Back", "B"), self._button("Next", "N")
        self.draw, self.adjust = self._button("Draw missed", "D"), self._button("Edit box", "E")
        self.clear, self.undo = self._button("Clear verdict", "C"), self._button("Undo", "U")
        self.draw.setCheckable(True)
        self.adjust.setCheckable(True)
        self.label = QComboBox(editable=True, toolTip="The label of what you draw")
        self.accept_all = QPushButton(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.accept_all.setToolTip("Accept the undecided finds that score this much or more")
        self.score = QDoubleSpinBox(maximum=1, singleStep=0.05, value=CONFIDENT_SCORE)
        self.score.editingFinished.connect(self.setFocus)

        self.dates = _combo("The dates on which this place was scanned")
        self.dates.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.other_date = self._button("Other date", "T")
        self.shows_scene = QCheckBox("Show it in place of my layers", checked=True, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.scene = _label()
        self.imagery = QGroupBox("Scanned imagery")
        self._lay_out()

    def _lay_out(self) -> None:
        imagery = QGridLayout(self.imagery)
        imagery.addWidget(self.dates, 0, 0)
        imagery.addWidget(self.other_date, 0, 1)
        imagery.setColumnStretch(0, 1)
        imagery.addWidget(self.shows_scene, 1, 0, 1, 2)
        imagery.addWidget(self.scene, 2, 0, 1, 2)
        actions = QGridLayout()
        buttons = [self.accept, self.reject, self.back, self.next, self.draw, self.adjust, self.clear, self.undo]
        for index, widget in enumerate(
            [*buttons, QLabel("Label of drawn boxes"), self.label, self.accept_all, self.score]
        ):
            actions.addWidget(widget, *divmod(index, 2))
        column = QVBoxLayout(self)
        for widget in (self.results, self.queues, self.progress):
            column.addWidget(widget)
        column.addLayout(actions)  # above the texts, whose height changes from find to find
        for widget in (self.description, self.detail, self.imagery, self.temporary):
            column.addWidget(widget)
        column.addStretch()

    def display(self, session: Session | None) -> None:
        decided = session.queue.decided() if session else []
        for button in (*self.keys.values(), self.accept_all):
            button.setEnabled(bool(decided))
        self.progress.setVisible(bool(decided))
        self.queues.setVisible(session is not None and session.register is not None)
        self.imagery.setVisible(session is not None and session.finds.coverage is not None)
        self.detail.setText(session.stop.detail if session and session.stop else "")
        self.detail.setVisible(bool(self.detail.text()))
        if session is None:
            self.description.setText("Run a detection, or add the detections layer of a result to the map.")
            self.accept_all.setText("Accept 0 from score")
            return
        self.progress.setRange(0, len(decided))
        self.progress.setValue(sum(decided))
        if (stop := session.stop) is None:
            self.description.setText(session.queue.EMPTY)
        else:
            state = stop.state.capitalize() + (". All are decided." if all(decided) else "")
            self.description.setText(f"{session.position + 1} of {len(decided)}. {stop.title}\n{state}")
        self._display_buttons(session)
        self._display_imagery(session)

    def _display_buttons(self, session: Session) -> None:
        can_judge = session.stop is not None and session.is_on_own_date()
        self.accept.setEnabled(can_judge and session.stop is not None and session.stop.find is not None)
        self.reject.setEnabled(can_judge)
        self.reject.setText(f"{session.queue.REJECT} (R)")
        self.draw.setEnabled(True)
        self.adjust.setEnabled(True)
        self.undo.setEnabled(bool(session.history))
        self.other_date.setEnabled(len(session.acquisitions) > 1)
        confident = session.finds.undecided_from(self.score.value())
        self.accept_all.setText(f"Accept {len(confident):,} from score")
        self.accept_all.setEnabled(bool(confident))
        for widget in (self.accept_all, self.score):
            widget.setVisible(isinstance(session.queue, FindQueue))

    def _display_imagery(self, session: Session) -> None:
        dates, shown = [as_text(each.moment) for each in session.acquisitions], session.acquisition
        if dates != [self.dates.itemText(index) for index in range(self.dates.count())]:
            self.dates.clear()
            self.dates.addItems(dates)
        if shown is None:
            self.scene.setText("None of this ground was scanned.")
            return
        self.dates.setCurrentText(as_text(shown.moment))
        lines = [_short_name(next(iter(shown.scenes)))]
        if session.is_too_wide:
            lines = ["The map shows your own layers. Zoom in to see the scanned imagery."]
        elif session.map.problem:
            lines = [f"The map shows your own layers, which may be of another date. {session.map.problem}"]
        elif session.map.is_loading():
            lines[0] += " (loading)"
        if session.stop is not None and not session.is_on_own_date():
            lines.append(f"Go back to {as_text(session.stop.moment)} to give a verdict.")
        self.scene.setText("\n".join(lines))

    def _button(self, text: str, letter: str) -> QPushButton:
        self.keys[ord(letter)] = button = QPushButton(f"{text} ({letter})", focusPolicy=Qt.FocusPolicy.NoFocus)
        return button


def _short_name(scene: str) -> str:
    """A file's name, or a service's host."""
    is_service = "://" in scene and "#" in scene
    return QUrl(scene).host() if is_service else PureWindowsPath(scene).name  # which splits at either kind of slash


def _label(text: str = "") -> QLabel:
    label = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setMinimumWidth(1)  # else a long file name would widen the panel, and so move the map
    return label


def _combo(tip: str) -> QComboBox:
    return QComboBox(toolTip=tip, sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
