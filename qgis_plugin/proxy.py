"""The proxy of QGIS's network settings, as the variables that uv, pip, GDAL and the command read."""

from __future__ import annotations

import sys
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy

SCHEMES = {
    QNetworkProxy.ProxyType.HttpProxy: "http",
    QNetworkProxy.ProxyType.HttpCachingProxy: "http",
    QNetworkProxy.ProxyType.Socks5Proxy: "socks5h",
}


def proxy_variables() -> dict[str, str]:
    """Empty if QGIS has none, or follows the system's, which those programs do too."""
    network = QgsNetworkAccessManager.instance()
    network.setupDefaultProxyAndCache()  # each thread has a manager of its own, which may predate a change of settings
    proxy = network.fallbackProxy()
    if proxy.type() not in SCHEMES or not proxy.hostName():
        return {}
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@" if proxy.user() else ""
    address = f"{SCHEMES[proxy.type()]}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = (QUrl.fromUserInput(url).host() for url in [*network.noProxyList(), *network.excludeList()])
    variables = {"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": ",".join(filter(None, direct))}
    # curl reads only the lower-case http_proxy. Windows does not tell the two apart.
    return (
        variables if sys.platform == "win32" else {**variables, **{name.lower(): variables[name] for name in variables}}
    )
