-- Runs commands atomically, if some fields of hashes have the values that the caller expects.
--
-- KEYS[1] holds the version of the stored format, and KEYS[2] the settings that all processes
-- share. All other keys are in their slot.
--
-- ARGV:
-- 1. the format that the caller reads
-- 2. what the namespace must be set up for: "read", "write" or "nothing"
-- 3. the caller's expiry, and then its archive
-- 4. the number of expectations, and for each "=" or "~" (is not), a key, a field and a value,
--    which is empty for a missing field; or "in", a sorted set, a member and an unused word
-- 5. commands, each after its length. A command that starts with IF, a key, a field and a value is
--    skipped unless the field has that value.

---@param at integer
---@return boolean
local function holds(at)
  return (redis.call("HGET", ARGV[at], ARGV[at + 1]) or "") == ARGV[at + 2]
end

local format = tonumber(redis.call("GET", KEYS[1]) or 0)
if not format then
  return redis.error_reply("WRONGTYPE the format is not a number")
elseif format > tonumber(ARGV[1]) then
  return redis.error_reply("TOONEW the format is newer")
end

if ARGV[2] ~= "nothing" then
  local expiry, archive, unfinished, moved =
    unpack(redis.call("HMGET", KEYS[2], "expiry", "archive", "unfinished", "moved"))
  if moved and ARGV[2] == "write" then
    return redis.error_reply("MOVEDAWAY the namespace has moved to another store")
  end
  local is_older = format > 0 and format < tonumber(ARGV[1])
  local differs = (expiry and expiry ~= ARGV[3]) or (archive and archive ~= ARGV[4])
  if is_older or differs or unfinished or (ARGV[2] == "write" and not archive) then
    return redis.error_reply("SETUP the namespace is not set up for this caller")
  end
end

---@type integer
local at = 6
for _ = 1, tonumber(ARGV[5]) do
  if ARGV[at] == "in" then
    if not redis.call("ZSCORE", ARGV[at + 1], ARGV[at + 2]) then
      return false
    end
  elseif holds(at + 1) ~= (ARGV[at] == "=") then
    return false
  end
  at = at + 4
end

-- Redis undoes nothing, so a command that is forbidden must be found before the first one runs.
---@type integer
local ahead = at
while redis.acl_check_cmd and tonumber(ARGV[5]) > 0 and ahead <= #ARGV do
  local last = ahead + tonumber(ARGV[ahead], 10)
  local first = ahead + (ARGV[ahead + 1] == "IF" and 5 or 1)
  if not redis.acl_check_cmd(unpack(ARGV, first, last)) then
    return redis.error_reply("NOPERM the user may not run " .. ARGV[first] .. " on the store's keys")
  end
  ahead = last + 1
end

---@type any[]
local replies = {}
while at <= #ARGV do
  local last = at + tonumber(ARGV[at], 10)
  if ARGV[at + 1] ~= "IF" then
    replies[#replies + 1] = redis.call(unpack(ARGV, at + 1, last))
  elseif holds(at + 2) then
    redis.call(unpack(ARGV, at + 5, last))
  end
  at = last + 1
end
return replies
