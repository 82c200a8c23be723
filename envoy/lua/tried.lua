-- Runs in the front stage on the reply to each attempt. It remembers which targets have failed, so that any
-- replica can take the next attempt.

-- No extproc has judged a reply whose verdict is still Envoy's stamp: the status and a dash.
local function is_unfit_to_relay(headers, verdict)
  if verdict:sub(4) ~= "-" then return false end
  local status = tonumber(verdict:sub(1, 3)) or 0
  -- A refused key may be echoed, and a redirect would send the client to a host that nobody vetted.
  if status == 401 or status == 403 or status == 407 or status >= 300 and status < 400 then return true end
  return status >= 500 and not (headers:get("content-type") or ""):find("json", 1, true)
end

function envoy_on_response(handle)
  local headers = handle:headers()
  local verdict = headers:get("x-tradewind-retry")
  if not verdict or verdict == "no" or verdict == "200-" then return end

  local metadata = handle:streamInfo():dynamicMetadata()
  local earlier = metadata:get("tradewind")
  local entry = (headers:get("x-tradewind-target") or "") .. ":" .. verdict
  metadata:set("tradewind", "tried", earlier and earlier.tried and earlier.tried .. " " .. entry or entry)

  if is_unfit_to_relay(headers, verdict) then
    local status = verdict:sub(1, 3)
    -- One shape that both dialects' SDKs read, since the request's path is out of reach here.
    local body = '{"type":"error","error":{"type":"api_error","code":"backend_failed","param":null,"message":"Backend '
      .. (headers:get("x-tradewind-backend") or "") .. " answered " .. status .. '."}}'
    if tonumber(status) < 500 then headers:replace(":status", "502") end
    headers:replace("content-type", "application/json")
    headers:replace("content-length", tostring(#body))
    for _, name in ipairs({ "location", "www-authenticate", "content-encoding" }) do headers:remove(name) end
    handle:body(true):setBytes(body)
  end
end
