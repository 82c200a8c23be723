-- Runs only while no extproc answers. It finds the top-level "model" field, and looks up the set of routes that
-- xds made for this tenant and scope header. The routes decide the rest.

local MAX_NAME = 256
local LONGEST_KEY = 32 -- "model", quoted, with every letter escaped
local BACKSLASH, QUOTE, COLON, OPEN_BRACE, OPEN_BRACKET = 92, 34, 58, 123, 91
local ESCAPES = { ['"'] = '"', ["\\"] = "\\", ["/"] = "/" }

local function closing_quote(text, opening)
  local at = opening
  while true do
    at = text:find('"', at + 1, true)
    if not at then return nil end
    local before = at - 1
    while text:byte(before) == BACKSLASH do before = before - 1 end
    if (at - before) % 2 == 1 then return at end
  end
end

-- Decodes the escapes of ASCII. Any other becomes a control character, which no name may hold.
local function unescape(text)
  return (text:gsub("\\(.)(%x?%x?%x?%x?)", function(kind, digits)
    if kind ~= "u" then return (ESCAPES[kind] or "\1") .. digits end
    local code = #digits == 4 and tonumber(digits, 16) or 1
    return string.char(code < 128 and code or 1)
  end))
end

local function after_space(text, at) return text:find("[^ \t\r\n]", at) or #text + 1 end

-- Returns the bounds of the model's quoted value. A second model key, in any spelling, makes it fail, since the
-- backend might obey that one.
local function locate(body)
  local depth, at, first, last = 0, 0, nil, nil
  while true do
    at = body:find('[][{}"]', at + 1)
    if not at then break end
    local byte = body:byte(at)
    if byte == QUOTE then
      local closing = closing_quote(body, at)
      if not closing then return nil end
      local key = depth == 1 and closing - at < LONGEST_KEY and unescape(body:sub(at + 1, closing - 1))
      local colon = key and key:lower() == "model" and after_space(body, closing + 1)
      if colon and body:byte(colon) == COLON then
        if first or key ~= "model" then return nil end
        first = after_space(body, colon + 1)
        last = body:byte(first) == QUOTE and closing_quote(body, first)
        if not last then return nil end
      end
      at = closing
    else
      depth = depth + ((byte == OPEN_BRACE or byte == OPEN_BRACKET) and 1 or -1)
    end
  end
  if depth == 0 then return first, last end
end

function envoy_on_request(handle)
  local buffer = handle:body()
  local body = buffer and buffer:getBytes(0, buffer:length()) or ""
  local first, last = locate(body)
  local name = first and last - first <= 6 * MAX_NAME and unescape(body:sub(first + 1, last - 1))
  if name and #name > 0 and #name <= MAX_NAME and not name:find("%c") then
    local metadata = handle:streamInfo():dynamicMetadata()
    metadata:set("tradewind", "model", name)
    metadata:set("tradewind", "first", first)
    metadata:set("tradewind", "last", last)
  end

  local headers = handle:headers()
  local routes = handle:filterContext():get("tenant " .. (headers:get("x-tradewind-tenant") or ""))
  if routes then
    headers:replace(":authority", routes["scope " .. (headers:get("x-tradewind-scope") or ""):upper()] or routes.invalid)
  end
  handle:clearRouteCache()
end
