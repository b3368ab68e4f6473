"""Requests to the services on a Unitree robot. From unitree_ros2 (BSD-3-Clause)."""

from robustrl_ros.messages.makers import Package

_FIELD_LISTS = {
    "msg/RequestIdentity": "int64 id, int64 api_id",
    "msg/RequestLease": "int64 id",
    "msg/RequestPolicy": "int32 priority, bool noreply",
    "msg/RequestHeader": "RequestIdentity identity, RequestLease lease, RequestPolicy policy",
    "msg/Request": "RequestHeader header, string parameter, uint8[] binary",
    "msg/ResponseStatus": "int32 code",
    "msg/ResponseHeader": "RequestIdentity identity, ResponseStatus status",
    "msg/Response": "ResponseHeader header, string data, int8[] binary",
}
PACKAGE = Package("unitree_api", _FIELD_LISTS)
