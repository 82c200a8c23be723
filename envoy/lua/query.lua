-- Removes some parameters from the query string and adds others. The rest stay byte for byte, which Envoy's own
-- query mutations can't do: they decode every value and don't encode it again.

-- Filled in for each use. DROPPED is lower-case names, with an ampersand on each side of each.
local DROPPED, ADDED = "{{dropped}}", "{{added}}"

local function is_dropped(parameter)
  local name = parameter:match("^[^=]*"):gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
  return DROPPED:find("&" .. name:lower() .. "&", 1, true)
end

function envoy_on_request(handle)
  local headers = handle:headers()
  local path, query = headers:get(":path"):match("^([^?]*)%??(.*)")
  local kept = {}
  for parameter in query:gmatch("[^&]+") do
    if not is_dropped(parameter) then kept[#kept + 1] = parameter end
  end
  if ADDED ~= "" then kept[#kept + 1] = ADDED end
  headers:replace(":path", #kept > 0 and path .. "?" .. table.concat(kept, "&") or path)
end
