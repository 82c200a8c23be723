-- The sieve watches an event stream so that its tokens need not pass through Go. It knows no API: its orders
-- name the markers. It sets aside what follows them for the access log, drops a usage line that only the
-- gateway asked for, and appends an error event to a stream that ends cleanly but unfinished.
-- Only plain finds are used, because a pattern can take quadratic time on a long line.

local ORDERS = { --[[orders]] } -- Go fills these in, by number.
local PIECE = 4096 -- bytes set aside after a marker
local LONG_LINE = 8192 -- a longer line is scanned in parts
local KEPT_USAGES = 3 -- the first, which may alone count the prompt, and the last two
local NOTE, KEPT_NOTES = 256, 16
local LF, CR, SPACE, QUOTE, LETTER_N = 10, 13, 32, 34, 110

-- Finds the next marker that starts in text[from..to] and is followed by something other than null or "".
local function find_valued(text, marker, from, to)
  while true do
    local first, last = text:find(marker, from, true)
    if not first or first > to then return nil end
    local at = text:byte(last + 1) == SPACE and last + 2 or last + 1
    local value = text:byte(at)
    if value ~= LETTER_N and not (value == QUOTE and text:byte(at + 1) == QUOTE) then return first end
    from = last + 1
  end
end

local function piece_at(text, first)
  local piece = text:sub(first, first + PIECE - 1)
  return piece:sub(1, piece:find("\n", 1, true) or PIECE)
end

-- Sets aside the markers that start in text[1..to], and returns where the last usage starts.
local function scan(sieve, text, to)
  local usages, last_usage = sieve.usages, nil
  local first = find_valued(text, sieve.orders.keep, 1, to)
  while first do
    if #usages == KEPT_USAGES then table.remove(usages, 2) end
    usages[#usages + 1], last_usage, sieve.changed = piece_at(text, first), first, true
    first = find_valued(text, sieve.orders.keep, first + 1, to)
  end
  local note, notes = sieve.orders.note, sieve.notes
  first = note ~= "" and find_valued(text, note, 1, to)
  while first do
    if #notes == KEPT_NOTES then table.remove(notes, 1) end
    notes[#notes + 1], sieve.changed = text:sub(first, first + NOTE - 1), true
    first = find_valued(text, note, first + 1, to)
  end
  local finish, hints, hinted = sieve.orders.finish, sieve.orders.hints, nil
  for i = 1, #finish do
    if hints[i] ~= hints[i - 1] then hinted = text:find(hints[i], 1, true) end
    first = hinted and find_valued(text, finish[i], 1, to)
    if first then sieve.endings[i], sieve.changed = piece_at(text, first), true end
  end
  return last_usage
end

local function publish(handle, sieve, finished)
  local kept = {}
  for _, piece in ipairs(sieve.notes) do kept[#kept + 1] = handle:base64Escape(piece) end
  for _, piece in ipairs(sieve.usages) do kept[#kept + 1] = handle:base64Escape(piece) end
  for _, piece in pairs(sieve.endings) do kept[#kept + 1] = handle:base64Escape(piece) end
  -- Handles die at each yield, so this one can't be kept.
  local metadata = handle:streamInfo():dynamicMetadata()
  if #kept > 0 then metadata:set("tradewind", "kept", kept) end
  metadata:set("tradewind", "finished", finished)
  sieve.changed = false
end

local function holds_any(line, markers)
  for _, marker in ipairs(markers) do
    if find_valued(line, marker, 1, #line) then return true end
  end
  return false
end

-- Removes the blank line that belongs to a dropped event.
local function without_blank_line(sieve, text)
  sieve.drop_blank_line = text == ""
  local width = text:byte(1) == LF and 1 or text:byte(1) == CR and text:byte(2) == LF and 2 or 0
  return text:sub(width + 1)
end

local function without_usage_line(sieve, text, usage_at)
  local first, last = usage_at, text:find("\n", usage_at, true)
  while first > 1 and text:byte(first - 1) ~= LF do first = first - 1 end
  if not last or first == 1 and sieve.mid_line then return text end
  local line = text:sub(first, last)
  if not holds_any(line, sieve.orders.hide) or holds_any(line, sieve.orders.finish) then return text end
  return text:sub(1, first - 1) .. without_blank_line(sieve, text:sub(last + 1))
end

-- Says how much of text can be scanned now: its whole lines, or most of a long one.
local function settled_length(text, carried)
  local floor = math.max(carried, #text - LONG_LINE)
  for at = #text, floor + 1, -1 do
    if text:byte(at) == LF then return at end
  end
  return #text > LONG_LINE and #text - PIECE or 0
end

local function sift(handle, sieve, chunk)
  local fresh = chunk:getBytes(0, chunk:length())
  local text = sieve.carry == "" and fresh or sieve.carry .. fresh
  local settled = settled_length(text, #sieve.carry)
  local usage_at = scan(sieve, text, settled)
  if sieve.hides then
    -- The start of a line is held back, since the line may turn out to be the one to drop.
    local passed = settled == #text and text or text:sub(1, settled)
    local was_dropping = sieve.drop_blank_line
    if usage_at then passed = without_usage_line(sieve, passed, usage_at) end
    if was_dropping then passed = without_blank_line(sieve, passed) end
    if passed ~= fresh then chunk:setBytes(passed) end
  end
  sieve.carry = settled == #text and "" or text:sub(settled + 1)
  if settled > 0 then sieve.mid_line = text:byte(settled) ~= LF end
  if sieve.changed and not sieve.mid_line then publish(handle, sieve, next(sieve.endings) ~= nil) end
end

local function conclude(handle, sieve, chunk)
  local rest = sieve.carry
  if rest ~= "" then scan(sieve, rest .. "\n", #rest) end
  local line_is_whole = rest == "" or ("\r}]"):find(rest:sub(-1), 1, true) ~= nil
  local finished = line_is_whole and next(sieve.endings) ~= nil
  if sieve.changed or not finished then publish(handle, sieve, finished) end

  local extra = sieve.hides and rest or ""
  if not finished then extra = extra .. (rest == "" and "" or "\n\n") .. sieve.orders.unfinished end
  if extra ~= "" then chunk:setBytes(chunk:getBytes(0, chunk:length()) .. extra) end
end

function envoy_on_response(handle)
  local headers = handle:headers()
  if (headers:get("content-type") or ""):sub(1, 17) ~= "text/event-stream" or headers:get(":status") ~= "200"
    or (headers:get("content-encoding") or "identity") ~= "identity" then
    return
  end
  local ticket = handle:streamInfo():dynamicMetadata():get("tradewind")
  local orders = ORDERS[ticket and ticket.sieve or handle:filterContext():get("sieve")]
  if not orders then return end
  headers:remove("content-length")

  local sieve = { orders = orders, hides = #orders.hide > 0, carry = "", notes = {}, usages = {}, endings = {} }
  local last_chunk
  for chunk in handle:bodyChunks() do
    sift(handle, sieve, chunk)
    last_chunk = chunk
  end
  if last_chunk then conclude(handle, sieve, last_chunk) end
end
