-- Work for Lua, which is quick to build with and without frame pointers: recursion, patterns,
-- sorting and compiling. The argument says how many times to do it.
local function tree(depth)
    local children = {}
    for i = 1, depth > 0 and 3 or 0 do
        children[i] = tree(depth - 1)
    end
    return { name = "node-" .. depth, size = depth * 1.5, children = children }
end

local function dump(node)
    local parts = {}
    for i, child in ipairs(node.children) do
        parts[i] = select(2, pcall(dump, child))
    end
    return string.format("{%q, %g, {%s}}", node.name, node.size, table.concat(parts, ", "))
end

local total = 0
for _ = 1, tonumber(arg[1]) do
    local text, words = dump(tree(4)), {}
    text:gsub("%a+%-%d+", function(word) words[#words + 1] = word:reverse() .. #words end)
    table.sort(words, function(a, b) return a:upper() < b:upper() end)
    total = total + #load("return " .. text)() + #words
end
print(total)
