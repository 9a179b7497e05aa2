"""The driver's options as parameters, from the list that the driver declares."""

from dataclasses import dataclass
from xml.etree import ElementTree

from qgis.core import (
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
    QgsProcessingParameterString,
)

from . import installation

MODELS = "Models (*.safetensors)"


@dataclass(frozen=True)
class Option:
    name: str
    help: str
    default: str | None
    choices: list[str]

    @property
    def key(self) -> str:
        """In Processing, OUTPUT is the file."""
        return "KIND" if self.name == "OUTPUT" else self.name

    def parameter(self) -> QgsProcessingParameterDefinition:
        label = self.key  # as in the manual and in messages; a sentence would make the dialog too wide
        if self.name == "MODEL":
            made = QgsProcessingParameterFile(
                self.key, "Model, if not the default one", optional=True, fileFilter=MODELS
            )
        elif self.choices:
            made = QgsProcessingParameterEnum(
                self.key, label, self.choices, defaultValue=self.choices.index(self.default or "")
            )
        elif self.name.endswith("_DIR"):
            made = QgsProcessingParameterFile(
                self.key, label, QgsProcessingParameterFile.Behavior.Folder, optional=True
            )
        else:
            made = QgsProcessingParameterString(self.key, label, self.default, optional=True)
        made.setHelp(self.help)
        return made


def declared() -> list[Option]:
    driver = installation.driver()
    return [
        Option(
            node.attrib["name"],
            node.attrib["description"],
            node.get("default"),
            [each.text or "" for each in node],
        )
        for node in (
            ElementTree.fromstring(driver.GetMetadataItem("DMD_CREATIONOPTIONLIST")) if driver else []
        )
    ]
