-- Loops that LuaJIT compiles, some of which call into its runtime, and code that it interprets.
local function fibonacci(n)
    return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

local sum = 0
for round = 1, 150 do
    for i = 1, 300000 do
        sum = sum + (i % 3 == 0 and math.sin(i) or i % 7)
    end
    local keys = {}
    for i = 1, 3000 do
        keys[i] = "key" .. i * 7919 % 5003
    end
    table.sort(keys, function(a, b) return a < b end)
    sum = sum + fibonacci(25) + #keys
end
print(sum)
