-- Runs only while no extproc answers. It finds the top-level "model" field, and looks up the tenant's models, and
-- the set of routes that xds made for it and its scope header. The routes decide the rest.

local MAX_NAME = 256
local ESCAPE_LENGTH = #"\\u0000"
local LONGEST_KEY = #"model" * ESCAPE_LENGTH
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

local function utf8(code)
  if code < 0x80 then return string.char(code) end
  local tail, room = "", 0x40
  repeat
    tail, code, room = string.char(0x80 + code % 0x40) .. tail, math.floor(code / 0x40), room / 2
  until code < room
  return string.char(0x100 - 2 * room + code) .. tail
end

local function code_at(text, at) return tonumber(text:match("^\\u(%x%x%x%x)", at) or "", 16) end

-- Returns the character that the escape stands for, and the escape's length. One that is invalid becomes a control
-- character, which no name may hold.
local function read_escape(text, at)
  local code = code_at(text, at)
  if not code then return ESCAPES[text:sub(at + 1, at + 1)] or "\1", 2 end
  if code < 0xD800 or code > 0xDFFF then return utf8(code), ESCAPE_LENGTH end
  local low = code_at(text, at + ESCAPE_LENGTH) or 0
  if code > 0xDBFF or low < 0xDC00 or low > 0xDFFF then return utf8(0xFFFD), ESCAPE_LENGTH end
  return utf8(0x10000 + (code - 0xD800) * 0x400 + low - 0xDC00), 2 * ESCAPE_LENGTH
end

-- Returns nil for a string that takes more than limit bytes to write.
local function unquote(text, opening, closing, limit)
  if closing - opening - 1 > limit then return nil end
  local raw, decoded, from = text:sub(opening + 1, closing - 1), "", 1
  while true do
    local at = raw:find("\\", from, true)
    if not at then return decoded .. raw:sub(from) end
    local character, length = read_escape(raw, at)
    decoded, from = decoded .. raw:sub(from, at - 1) .. character, at + length
  end
end

local function is_name(name)
  return #name > 0 and #name <= MAX_NAME and not name:find("%c") and not name:find("\194[\128-\159]")
end

local function after_space(text, at) return text:find("[^ \t\r\n]", at) or #text + 1 end

-- Returns the bounds of the model's quoted value. A second model key, in any spelling, makes it fail, since the
-- backend might obey that one. Whether the rest is valid JSON is left to the backend.
local function locate(body)
  local depth, first, last = 1, nil, nil
  local at = after_space(body, #(body:match("^\239\187\191") or "") + 1) -- past any byte order mark
  if body:byte(at) ~= OPEN_BRACE then return nil end
  while depth > 0 do
    at = body:find('[][{}"]', at + 1)
    if not at then return nil end
    local byte = body:byte(at)
    if byte == QUOTE then
      local closing = closing_quote(body, at)
      if not closing then return nil end
      local key = depth == 1 and unquote(body, at, closing, LONGEST_KEY)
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
  if after_space(body, at + 1) > #body then return first, last end
end

-- A pattern is an exact name, or what a name must start with, contain and end with.
local function fits_any(patterns, name)
  for _, pattern in ipairs(patterns) do
    if pattern == name or type(pattern) == "table" and name:sub(1, #pattern[1]) == pattern[1]
      and name:find(pattern[2], 1, true) and name:sub(#name - #pattern[3] + 1) == pattern[3] then
      return true
    end
  end
  return false
end

function envoy_on_request(handle)
  local buffer = handle:body()
  local body = buffer and buffer:getBytes(0, buffer:length()) or ""
  local headers, tables = handle:headers(), handle:filterContext()
  local tenant = tables:get("tenant " .. (headers:get("x-tradewind-tenant") or ""))
  if not tenant then return end
  local access = tables:get(tenant)

  local first, last = locate(body)
  local name = first and unquote(body, first, last, MAX_NAME * ESCAPE_LENGTH)
  if name and is_name(name) then
    local metadata = handle:streamInfo():dynamicMetadata()
    metadata:set("tradewind", "first", first)
    metadata:set("tradewind", "last", last)
    for _, fallback in ipairs(access.models and tables:get("fallbacks") or {}) do
      if not fits_any(access.models, fallback) then metadata:set("tradewind", "barred " .. fallback, true) end
    end
    if not access.models or fits_any(access.models, name) then metadata:set("tradewind", "model", name) end
  end

  local hosts = tables:get(headers:get(":method") == "GET" and access.lists or access.calls)
  headers:replace(":authority", hosts["scope " .. (headers:get("x-tradewind-scope") or ""):upper()] or hosts.invalid)
  handle:clearRouteCache()
end
