"""The cause of each failure of an S3 service, and the next step."""

import re
import time
from email.utils import mktime_tz, parsedate_tz

from urllib3 import HTTPHeaderDict

from ramet.storage.remotes.connections import ADD_AGAIN, printable
from ramet.storage.remotes.http import PASSING_STATUSES, explain_status

_RENEW = f"renew the credentials file, or {ADD_AGAIN} with new credentials"
_ALLOWED_SKEW = 15 * 60
_THROTTLED = ("SlowDown", "TooManyRequests", "RequestLimitExceeded", "Throttling")
_ADVICE = {
    ("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"): (
        f"refused a session token that has expired ({{}}); {_RENEW}"
    ),
    ("InvalidToken", "InvalidTokenId", "InvalidSecurityToken"): (
        f"refused the session token ({{}}), which has ended or belongs to another key; {_RENEW}"
    ),
    ("InvalidAccessKeyId", "InvalidClientTokenId"): (
        "does not know the access key ({}); check the key, the endpoint, and that a temporary key has its "
        f"session token, then {ADD_AGAIN}"
    ),
    ("SignatureDoesNotMatch",): f"refused the signature ({{}}); check the secret key, and {ADD_AGAIN}",
    ("AccessDenied", "AccessForbidden"): (
        "refused access ({}); the key must be allowed to list, get, put and delete there"
    ),
    ("AccountProblem", "AllAccessDisabled", "NotSignedUp", "InvalidPayer", "UserSuspended"): (
        "is in an account that is disabled ({}); ask its provider"
    ),
    ("NoSuchBucket",): "is in a bucket that does not exist ({}); create it, or check the name and endpoint",
    ("InvalidBucketName",): "is not a bucket's name ({}); check it",
    ("QuotaExceeded", "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "InsufficientStorage"): (
        "is full ({}); make room, or raise its quota"
    ),
    ("InvalidObjectState",): (
        "has moved objects to an archive ({}); restore them, and exempt this prefix from the lifecycle rule"
    ),
    ("RequestTimeout",): "gave up on an upload that had stalled ({}); check the network",
    _THROTTLED: "is limiting requests ({}); try again later",
}
_WRONG_REGION = (
    "PermanentRedirect",
    "TemporaryRedirect",
    "AuthorizationHeaderMalformed",
    "IllegalLocationConstraintException",
    "InvalidRegion",
    "InvalidRegionName",
)


class Refusal:
    """An answer that is not a success."""

    def __init__(self, status: int, headers: HTTPHeaderDict, error: object) -> None:
        """`error` has the fields of the body, as botocore parsed them."""
        self._status = status
        self._headers = headers
        self._error = error if isinstance(error, dict) else {}
        code = _word(self._element("Code"))
        self.code = "" if code == str(status) else code  # botocore fills in the status if there is no code.

    @property
    def may_pass(self) -> bool:
        """Whether the same request is worth making again."""
        return self._status in PASSING_STATUSES or self.code in ("RequestTimeout", *_THROTTLED)

    @property
    def is_absence(self) -> bool:
        return self._status == 404 and self.code != "NoSuchBucket"

    def explain(self) -> str:
        status, cause, skew = self._status, self.code or f"HTTP {self._status}", self._skew()
        # Some services blame the signature, or just deny access, when the time is wrong.
        is_vague = status in (401, 403) and self.code in ("", "AccessDenied", "SignatureDoesNotMatch")
        if self.code in ("RequestTimeTooSkewed", "RequestExpired") or (is_vague and skew > _ALLOWED_SKEW):
            amount = f"{skew / 60:,.0f} minutes" if skew > 60 else "too far"
            return f"has a clock that is {amount} from this device's ({cause}); set this device's clock right"
        for codes, advice in _ADVICE.items():
            if self.code in codes:
                return advice.format(cause)
        region = _word(self._headers.get("x-amz-bucket-region") or self._element("Region"))
        if region and (self.code in _WRONG_REGION or 300 <= status < 400):
            return f"is in the region {region} ({cause}); {ADD_AGAIN} with --region {region}"
        if self.code in _WRONG_REGION or 300 <= status < 400:
            return f"is served elsewhere ({cause}); check --region and --endpoint, and {ADD_AGAIN}"
        if status in (401, 403):
            return f"refused access ({cause}); check the credentials and what they allow"
        if general := explain_status(status, cause):
            return general
        if not self.code:
            return not_s3(cause)
        message = printable(self._element("Message"))
        return f"refused the request ({cause}{message and ': '}{message}); see its provider's documentation"

    def _element(self, name: str) -> str:
        text = self._error.get(name)
        return text if isinstance(text, str) else ""

    def _skew(self) -> float:
        try:
            date = parsedate_tz(self._headers.get("date", ""))
            return abs(time.time() - mktime_tz(date)) if date else 0
        except (OverflowError, ValueError):
            return 0


def not_s3(cause: str) -> str:
    return f"did not answer as S3 does ({cause}); check the endpoint, and whether the network wants a login"


def _word(text: str) -> str:
    return text if re.fullmatch(r"[\w.-]{1,64}", text, re.ASCII) else ""
