-- Runs on a request that names its tenant in a header. Unless the filter before it found the sender in a listed
-- network, the header goes, and the request is routed again to where a key is needed.
function envoy_on_request(handle)
  local peer = handle:streamInfo():dynamicMetadata():get("envoy.filters.http.rbac")
  if not (peer and peer.shadow_engine_result == "allowed") then
    handle:headers():remove(handle:filterContext():get("header"))
    handle:clearRouteCache()
  end
end
