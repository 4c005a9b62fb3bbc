-- The order of events within a lane, and of lanes within the queues. It mirrors
-- lane.go in the embedded store.
local clock, events, lanes, meta = require('clock'), require('events'), require('lanes'), require('meta')
local queues, records, writes = require('queues'), require('records'), require('writes')
local before, place_of = events.before, events.place
local PLACE_SIZE = 2 * GO.TIME_SIZE + GO.KEY_SIZE

local order = {}

local function waiting(place)
  return records.get(events.key_of(place))
end

-- groups_of gives the time and id of the newest accepted event of each latest_wins group.
local function groups_of(lane)
  return lane.groups ~= '' and cmsgpack.unpack(lane.groups) or {}
end

function order.accepted(lane, event, policy)
  if before(lane.newest, place_of(event)) then lane.newest = place_of(event) end
  local memory = policy[GO.IDS]
  if event.group ~= '' and event.time ~= 0 then
    local groups = groups_of(lane)
    local newest = groups[event.group]
    if event.time > (newest and newest[1] or 0) then groups[event.group] = { event.time, event.id } end
    memory, lane.groups = policy[GO.GROUPS], cmsgpack.pack(groups)
  end
  lane.expiry = math.max(lane.expiry, clock.now + memory)
end

-- newer_in returns the id of the event that the lane has had accepted and that supersedes this one, or false.
function order.newer_in(lane, event)
  if event.group == '' or event.time == 0 or event.final then return false end
  local newest = groups_of(lane)[event.group]
  return newest ~= nil and newest[1] > event.time and newest[2]
end

-- newer_anywhere is newer_in for the event's lanes at all targets.
function order.newer_anywhere(event)
  if event.group == '' or not event.order_key then return false end
  for _, tag in ipairs(meta.tags) do
    local newer = order.newer_in(lanes.get(events.key_at(event.order_key, tag)), event)
    if newer then return newer end
  end
  return false
end

-- The head of a line is in the lane itself, so a lane with one event needs no entry.
local function line_entry(lane, event)
  return lane.key .. place_of(event) .. event.type_key
end

local function aside_entry(lane, rec)
  return lane.key .. events.place_at(rec.progress.due, rec.event)
end

local function place_in(entry)
  return entry:sub(GO.KEY_SIZE + 1, GO.KEY_SIZE + PLACE_SIZE)
end

-- entries returns up to limit of a lane's entries in a set, from a place on.
local function entries(set, lane, from, limit)
  return writes.range(set, '[' .. lane.key .. from, '(' .. lane.key .. '\255\255\255\255\255\255\255\255\255', limit)
end

local function first(set, lane, from)
  local entry = entries(set, lane, from, '1')[1]
  return entry and place_in(entry) or false, entry
end

function order.end_bypass(lane)
  lane.bypass, lane.bypassed_type = false, false
end

function order.join_line(lane, rec)
  local place = place_of(rec.event)
  rec.progress.stalled_before = lane.stalled - math.max(lane.stall_ends - clock.now, 0)
  if before(place, lane.bypass) then order.end_bypass(lane) end
  lane.in_line = lane.in_line + 1
  if lane.in_line == 1 then
    lane.head = place
  elseif before(place, lane.head) then
    writes.add('line', line_entry(lane, waiting(lane.head).event))
    lane.head = place
  else
    writes.add('line', line_entry(lane, rec.event))
  end
end

function order.step_aside(lane, rec)
  rec.progress.aside, lane.aside = true, lane.aside + 1
  writes.add('aside', aside_entry(lane, rec))
end

-- leave_lane takes a waiting event out of line, or from among those that have stepped aside.
function order.leave_lane(lane, rec)
  if rec.state ~= GO.WAITING then return end
  if rec.progress.aside then
    rec.progress.aside, lane.aside = false, lane.aside - 1
    return writes.remove('aside', aside_entry(lane, rec))
  end
  lane.in_line = lane.in_line - 1
  if events.key_of(lane.head) ~= rec.key then
    writes.remove('line', line_entry(lane, rec.event))
  elseif lane.in_line == 0 then
    lane.head = false
  else
    local place, entry = first('line', lane, '')
    lane.head = place
    writes.remove('line', entry)
  end
end

-- head returns the event whose turn it is in line, or false.
function order.head(lane)
  if lane.bypass then
    lanes.save(lane)
    lane.bypass = lane.in_line > 1 and before(lane.head, lane.bypass) and first('line', lane, lane.bypass)
    if lane.bypass then return waiting(lane.bypass) end
    order.end_bypass(lane)
  end
  return lane.in_line > 0 and waiting(lane.head)
end

-- offer returns the event that the lane would give out next, or false.
function order.offer(lane)
  local head = order.head(lane)
  if lane.aside == 0 or head and head.progress.due <= clock.now then return head end
  local aside = first('aside', lane, '')
  if head and head.progress.due <= events.time_of(aside) then return head end
  return waiting(aside)
end

-- next_in_line returns the first event behind this one whose type is not down, or false. While all goes well, it does not look.
function order.next_in_line(lane, rec, down)
  if rec.progress.aside or lane.in_line < 2 or not next(down) and lane.stalled == 0 then return false end
  local behind = place_of(rec.event) .. '\255\255\255\255\255\255\255'
  for _, entry in ipairs(entries('line', lane, behind, next(down) and GO.LOOKAHEAD or '1')) do
    if not down[entry:sub(-GO.INDEX_KEY_SIZE)] then return waiting(place_in(entry)) end
  end
  return false
end

function order.unschedule(lane)
  lanes.save(lane).queue, lane.slot = false, false
end

-- schedule puts the lane in the queue for the event that it offers, and reports whether it has one. A lane
-- that is due already keeps its turn. One that is held is scheduled again when its hold ends.
function order.schedule(lane)
  if lane.in_line + lane.aside == 0 then
    order.unschedule(lane)
    return false
  end
  if lane.slot and #lane.holds > 0 then return false end
  local rec = order.offer(lane)
  local due = math.max(rec.progress.due, clock.now)
  if rec.progress.due <= clock.now and lane.slot then due = math.min(due, events.time_of(lane.slot)) end
  lanes.save(lane).queue, lane.slot = queues.name_for(rec), events.place_at(due, rec.event)
  return true
end

return order
