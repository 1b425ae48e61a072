"""Which proxy the usual variables name for a URL."""

from collections.abc import Mapping
from urllib.parse import urlsplit


def proxy_in(environment: Mapping[str, str], url: str) -> str | None:
    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.upper(), "")

    target = urlsplit(url)
    if not (proxy := variable(f"{target.scheme}_proxy") or variable("all_proxy")):
        return None
    from urllib import request

    if request.proxy_bypass_environment(target.netloc, {"no": variable("no_proxy")}):  # type: ignore[attr-defined]
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
