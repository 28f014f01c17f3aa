-- Gives the keys that start with ARGV[1] as JSON: each name's rest, its life in ms and its DUMP in hex.
local prefix, keys = ARGV[1], {}
for _, key in ipairs(redis.call("KEYS", prefix .. "*")) do
  local hex = redis.call("DUMP", key):gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)
  table.insert(keys, { name = key:sub(#prefix + 1), life = math.max(redis.call("PTTL", key), 0), hex = hex })
end
return cjson.encode(keys)
