"""One run of an algorithm: turns its parameters into the command's arguments, and its files into layers."""

import re
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsVectorLayer,
)

from . import command, rasters, vectors
from .styling import Styler


def flag_of(key: str) -> str:
    return "--" + {"KIND": "output"}.get(key, key.lower().replace("_", "-"))


class Job:
    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self.algorithm, self.parameters, self.context, self.feedback = (
            algorithm,
            parameters,
            context,
            feedback,
        )
        self.warnings: list[str] = []
        self._copies: dict[str, str] = {}  # what each temporary file stands for

    def label(self, key: str) -> str:
        return f"“{self.algorithm.parameterDefinition(key).description().partition(':')[0]}”"

    def is_set(self, key: str) -> bool:
        value = self.parameters.get(key, self.algorithm.parameterDefinition(key).defaultValue())
        return not (value is None or value == "" or (hasattr(value, "isNull") and value.isNull()))

    def text(self, key: str) -> str:
        return str(self.algorithm.parameterAsString(self.parameters, key, self.context))

    def is_ticked(self, key: str) -> bool:
        return bool(self.algorithm.parameterAsBoolean(self.parameters, key, self.context))

    def one_of(self, first: str, second: str) -> str | None:
        if self.is_set(first) and self.is_set(second):
            raise QgsProcessingException(
                f"Give either {self.label(first)} or {self.label(second)}, not both."
            )
        return next(filter(self.is_set, (first, second)), None)

    def raster(self, key: str) -> QgsRasterLayer:
        layer = self.algorithm.parameterAsRasterLayer(self.parameters, key, self.context)
        if layer is None or not layer.isValid():
            raise QgsProcessingException(self.algorithm.invalidRasterError(self.parameters, key))
        return layer

    def vector(self, key: str) -> QgsVectorLayer | None:
        value = self.parameters.get(key)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source
        return self.algorithm.parameterAsVectorLayer({key: value}, key, self.context)

    def _vector_name(self, key: str) -> str:
        source = self.algorithm.parameterAsSource(self.parameters, key, self.context)
        if source is None:
            raise QgsProcessingException(self.algorithm.invalidSourceError(self.parameters, key))
        layer = self.vector(key)
        shift = vectors.datum_shift(
            source.sourceCrs(), self.raster("INPUT").crs(), self.context.transformContext()
        )
        if layer is not None and shift is None and vectors.is_whole(self.parameters[key]):
            # To GDAL, a GeoPackage's "fid" is no field.
            keys = {layer.fields()[i].name() for i in layer.primaryKeyAttributes()}
            chosen = {self.text(other) for other in self.parameters if other.endswith("_FIELD")}
            if not keys & chosen and (name := vectors.stored_name(layer)):
                return name
        if source.featureCount() == 0:
            raise QgsProcessingException(
                f"{self.label(key)}: “{source.sourceName()}” has no features, or none are selected."
            )
        path = vectors.copy_of(source, shift, self.feedback)
        self._copies[path] = f"“{source.sourceName()}”"
        return path

    def argument(self, key: str) -> str:
        """A parameter's value as the command takes it."""
        definition = self.algorithm.parameterDefinition(key)
        if isinstance(definition, QgsProcessingParameterRasterLayer):
            return rasters.gdal_name(self.raster(key))
        if isinstance(definition, QgsProcessingParameterFeatureSource):
            return self._vector_name(key)
        if isinstance(definition, QgsProcessingParameterEnum):
            return str(
                definition.options()[self.algorithm.parameterAsEnum(self.parameters, key, self.context)]
            )
        if isinstance(definition, QgsProcessingParameterNumber):
            return f"{self.algorithm.parameterAsDouble(self.parameters, key, self.context):.15g}"
        if isinstance(definition, QgsProcessingParameterFile):
            return str(self.algorithm.parameterAsFile(self.parameters, key, self.context))
        return self.text(key).strip()

    def flags(self, *keys: str) -> list[str]:
        """For those of the parameters that are set."""
        flags = []
        for key in filter(self.is_set, keys):
            if isinstance(self.algorithm.parameterDefinition(key), QgsProcessingParameterBoolean):
                flags += [flag_of(key)] * self.is_ticked(key)
            elif value := self.argument(key):
                flags.append(f"{flag_of(key)}={value}")
        return flags

    def option_flags(self) -> list[str]:
        """Defaults are left out, so that a live layer as the input keeps its own settings."""
        options = self.algorithm.options
        defaults = {f"{flag_of(option.key)}={option.default}" for option in options}
        return [flag for flag in self.flags(*(option.key for option in options)) if flag not in defaults]

    def area_flags(self) -> list[str]:
        if self.one_of("EXTENT", "AOI") != "EXTENT":
            return self.flags("AOI")
        crs = self.raster("INPUT").crs()
        extent = self.algorithm.parameterAsExtentGeometry(self.parameters, "EXTENT", self.context, crs)
        path = vectors.outline_of(extent, crs)
        self._copies[path] = self.label("EXTENT")
        return [f"--aoi={path}"]

    def destination(self, key: str) -> str:
        """Empty if the output is skipped. Each call makes another temporary name."""
        value = self.parameters.get(key)
        # The batch dialog would try to load what is left blank there.
        if isinstance(value, QgsProcessingOutputLayerDefinition) and not (
            value.sink.staticValue() or value.sink.expressionString()
        ):
            return ""
        kind = self.algorithm.parameterDefinition(key).type()
        is_layer = kind in ("rasterDestination", "vectorDestination")
        resolve = self.algorithm.parameterAsOutputLayer if is_layer else self.algorithm.parameterAsFileOutput
        return str(resolve(self.parameters, key, self.context) or "")

    def file(self, key: str, suffix: str) -> str:
        """A destination that can have only one format."""
        path = self.destination(key)
        if not path.lower().endswith(suffix):
            raise QgsProcessingException(
                f"{self.label(key)} must be a file of its own that ends in {suffix}."
            )
        return path

    def warn_if_temporary(self, path: str, what: str) -> None:
        if Path(path).is_relative_to(QgsProcessingUtils.tempFolder()):
            self.feedback.pushWarning(f"{what} is temporary, and is deleted when QGIS closes.")

    def run(self, *words: str, stages: command.Stages) -> str:
        output, warnings = command.run(words, self.feedback, stages, self._reword)
        self.warnings += warnings
        return output

    def _reword(self, message: str) -> str:
        for path, name in self._copies.items():
            message = message.replace(path, name)
        keys = {flag_of(each.name()): each.name() for each in self.algorithm.parameterDefinitions()}
        keys |= self.algorithm.other_flags
        return re.sub(
            r"(?<![\w/.-])--[a-z][a-z-]*",
            lambda flag: self.label(keys[flag[0]]) if flag[0] in keys else flag[0],
            message,
        )

    def wrote(self, path: str) -> None:
        """Layers that show this file are read again, and a new one is styled."""
        self.algorithm.provider().reloader.replaced.emit(path)
        if self.context.willLoadLayerOnCompletion(path):
            self.context.layerToLoadOnCompletionDetails(path).setPostProcessor(Styler())

    def load(self, path: str, name: str, key: str) -> None:
        """For a raster that is not a destination of its own."""
        details = QgsProcessingContext.LayerDetails(
            name, self.context.project(), key, QgsProcessingUtils.LayerHint.Raster
        )
        details.forceName = True
        if self.context.project() is not None:
            self.context.addLayerToLoadOnCompletion(path, details)
        self.wrote(path)
