"""Who may see the page. Its pictures are of participants' meals."""

import secrets

from flask import Flask, Response, abort, g, request

_LOOPBACK_NAMES = ["127.0.0.1", "localhost"]
"""With any port, since a tunnel's may be another."""
_HEADERS = {
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_POLICY = (
    "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; img-src 'self' data:; "
    "connect-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
)


def guard(app: Flask, token: str) -> None:
    """The token is in each address. A cookie would also go to every other port of this host."""
    app.config |= {"TRUSTED_HOSTS": _LOOPBACK_NAMES, "MAX_CONTENT_LENGTH": 4_000_000}

    @app.before_request
    def admit() -> None:
        g.nonce = secrets.token_urlsafe(16)
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "This page answers only itself.")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that `perbite review` printed, with its token.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers["Content-Security-Policy"] = _POLICY.format(g.get("nonce", "none"))
        is_picture = response.mimetype in ("image/jpeg", "image/png")
        response.headers["Cache-Control"] = "private, max-age=600" if is_picture else "no-store"
        return response
