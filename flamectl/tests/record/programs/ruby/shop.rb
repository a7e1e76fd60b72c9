# Spins in two threads, or with an argument in a fiber of a forked child. Tests know its lines.
module Work
  def self.spin(turns)
    sum = 0
    while turns > 0
      sum += (turns -= 1) % 7
    end
    sum
  end
end

class Cart
  @items = (1..50).to_a
  class << self
    attr_reader :items
  end

  def total
    Cart.items.sort_by { |item| price(item) }
  end

  def price(item)
    "item 7" =~ /\d/ if item == 1
    Work.spin(100_000) + item
  end

  define_method(:größe) { Work.spin(100_000) }
end

def checkout
  Cart.new.total while true
end

def restock
  Cart.new.größe while true
end

if ARGV.empty?
  Thread.new { restock }
  checkout
else
  parents_life, held = IO.pipe
  fork do
    held.close
    Thread.new { parents_life.read && exit! }
    File.write("ready", "")
    Fiber.new { checkout }.resume
  end
  Process.wait
end
