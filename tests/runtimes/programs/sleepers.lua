-- Tarantool lists its sleeping fibers' stacks through libunwind. This prints each one's frames.
local fiber = require("fiber")
fiber.create(function() fiber.name("sleeper") fiber.sleep(100) end)
fiber.create(function() fiber.name("reader") fiber.channel():get() end)
for _, info in pairs(fiber.info()) do
    for _, frame in ipairs(info.backtrace) do
        print(info.name, frame.C or frame.L)
    end
end
os.exit(0)
