-- Restores, under the prefix ARGV[1], one entry of what dump-keys.lua gives.
local key = cjson.decode(ARGV[2])
local dump = key.hex:gsub("..", function(hex) return string.char(tonumber(hex, 16)) end)
return redis.call("RESTORE", ARGV[1] .. key.name, ("%.0f"):format(key.life), dump)
