# frozen_string_literal: true
# Fibers that take turns with the main one.
def fibonacci(n) = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2)

sum = 0
300.times do
  fibers = Array.new(10) { Fiber.new { 20.times { Fiber.yield [11, 12].sum { fibonacci(_1) } } } }
  20.times { fibers.each { sum += _1.resume + fibonacci(10) } }
end
puts sum
