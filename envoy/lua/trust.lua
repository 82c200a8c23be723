-- Runs on a request that names its tenant in a header. Unless it comes from the user's edge, or the filter before
-- this one found the sender in a listed network, the header goes, and the request is routed again to where a key
-- is needed. A repeated header goes too, since one of its values may be the client's.
function envoy_on_request(handle)
  local context, headers = handle:filterContext(), handle:headers()
  local name = context:get("header")
  local peer = handle:streamInfo():dynamicMetadata():get("envoy.filters.http.rbac")
  local trusted = context:get("edge") or peer and peer.shadow_engine_result == "allowed"
  if not trusted or headers:getNumValues(name) > 1 then
    headers:remove(name)
    handle:clearRouteCache()
  end
end
