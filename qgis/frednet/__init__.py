"""FreDNet's Processing provider.

This plugin is free software under the GNU General Public License, version 2 or any later one: see LICENSE.
"""

from qgis.gui import QgisInterface

from .plugin import Plugin


def classFactory(_interface: QgisInterface | None) -> Plugin:
    return Plugin()
