-- Runs only while no extproc answers. It gives the backend that the route drew its own path and model name.

local BYTE_ORDER_MARK = "\239\187\191"

function envoy_on_request(handle)
  local base_path, quoted_model = handle:filterContext():get("base_path"), handle:filterContext():get("quoted_model")
  if not base_path then return end
  local found = handle:streamInfo():dynamicMetadata():get("tradewind")
  local buffer = handle:body()
  local body = buffer:getBytes(0, buffer:length())
  if quoted_model then body = body:sub(1, found.first - 1) .. quoted_model .. body:sub(found.last + 1) end
  if body:sub(1, #BYTE_ORDER_MARK) == BYTE_ORDER_MARK then body = body:sub(#BYTE_ORDER_MARK + 1) end
  buffer:setBytes(body)

  local headers = handle:headers()
  headers:replace("content-length", tostring(#body))
  headers:replace(":path", base_path .. headers:get(":path"):sub(#"/v1" + 1))
end
