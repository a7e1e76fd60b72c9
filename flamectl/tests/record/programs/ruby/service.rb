# A Sinatra application, from the gems under the first argument. With `serve` it answers requests for
# ever. With `trace` it prints Ruby's own backtrace at each line and call of them.
$LOAD_PATH.concat(Dir["#{ARGV[0]}/share/rubygems-integration/all/gems/*/lib"], ["#{ARGV[0]}/lib/ruby/vendor_ruby"])
$LOAD_PATH << "#{ARGV[0]}/lib/ruby/3.3.0" unless Gem.find_files("logger").any?
require "json"
require "sinatra/base"
require "rack/mock"

class Shop < Sinatra::Base
  set :environment, :production
  template(:cart) { "<% items.each do |item| %><li><%= Rack::Utils.escape_html(item[:name]) %><% end %>" }

  helpers do
    def items = Array.new(Integer(params[:count])) { |id| { id:, name: "Item <#{id}>" } }
  end

  get("/cart/:count") { erb :cart }
  get("/items") { JSON.generate(items.sort_by { |item| -item[:id] }) }
  not_found { "nothing here" }
end

CLIENT = Rack::MockRequest.new(Shop)

def request
  ["/cart/20", "/items?count=20", "/missing"].each { |path| CLIENT.get(path) }
end

200.times { request }
if ARGV[1] == "serve"
  File.write("ready", "")
  request while true
end

backtraces = {}
tracer = TracePoint.new(:line, :call, :return, :b_call, :b_return, :c_call) do
  places = caller_locations(1).reverse.drop_while { |place| place.base_label != "request" }
  # Until 3.3 a `rescue` has a frame under that of its method.
  places = places.reject.with_index { |_, at| places[at + 1]&.label&.start_with?("rescue in", "ensure in") }
  texts = places.filter_map do |place|
    file = place.path.to_s[%r{[^/]*\.e?rb}] or next
    "#{file}:#{place.lineno if place.lineno > 0 && !place.path.start_with?("(eval")}"
  end
  backtraces[texts.join(" ")] = true
end
tracer.enable { 3.times { request } }
puts backtraces.keys
