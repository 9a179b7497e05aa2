"""What all the algorithms share."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any, ClassVar

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
)
from qgis.PyQt.QtGui import QIcon

from .. import installation, options
from ..command import Cancelled
from ..job import Job

Results = dict[str, Any]


class Algorithm(QgsProcessingAlgorithm):
    title: ClassVar[str]
    keywords: ClassVar[str]
    help: ClassVar[str]  # paragraphs, with blank lines between
    # The parameter behind each flag that has another name, for the command's messages.
    other_flags: ClassVar[Mapping[str, str]] = {}

    def __init__(self) -> None:
        super().__init__()
        self.options: list[options.Option] = []

    def declare(self) -> None:
        raise NotImplementedError

    def perform(self, job: Job) -> Results:
        raise NotImplementedError

    def add(self, *parameters: QgsProcessingParameterDefinition) -> None:
        for parameter in parameters:
            self.addParameter(parameter)

    def add_advanced(self, *parameters: QgsProcessingParameterDefinition) -> None:
        for parameter in parameters:
            parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        self.add(*parameters)

    def add_options(self, wanted: Callable[[str], bool]) -> None:
        self.options = [option for option in options.declared() if wanted(option.name)]
        for option in self.options:
            (self.add if option.name == "MODEL" else self.add_advanced)(option.parameter())

    def name(self) -> str:
        return type(self).__name__.lower()

    def displayName(self) -> str:
        return self.title

    def tags(self) -> list[str]:
        return ["frednet", "land cover", *self.keywords.split()]

    def icon(self) -> QIcon:
        return self.provider().icon()

    def shortHelpString(self) -> str:
        paragraphs = [" ".join(paragraph.split()) for paragraph in self.help.split("\n\n")]
        return "\n".join(
            paragraphs + [f"<b>{option.key}</b>: {escape(option.help, False)}." for option in self.options]
        )

    def createInstance(self) -> "Algorithm":
        return type(self)()

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.declare()

    def canExecute(self) -> tuple[bool, str]:
        problem = installation.problem()
        return not problem, problem

    def validateInputCrs(self, parameters: dict[str, Any], context: QgsProcessingContext) -> bool:
        return True  # the command reprojects

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        if problem := installation.problem():
            return False, problem
        ok, message = super().checkParameterValues(parameters, context)
        return ok, message

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> Results:
        if problem := installation.problem():
            raise QgsProcessingException(problem)
        feedback = feedback or QgsProcessingFeedback()
        try:
            results = self.perform(Job(self, parameters, context, feedback))
        except Cancelled:
            # As QGIS's own algorithms end. An exception would leave a task running in 3.22's batch dialog.
            feedback.reportError("Cancelled.")
            return {}
        except OSError as error:
            raise QgsProcessingException(str(error)) from error
        feedback.setProgress(100)
        return results
