-- The log's records and their indexes. A record is read once for the batch, and written once if it has changed.
local events, meta, writes = require('events'), require('meta'), require('writes')

local records = {}
local cache, changed = {}, {}
-- grown has the indexes that may now be past the log's limit.
local grown = {}

-- A record is packed as its numbers, its event, its texts and its trace. An undelivered one goes on with its progress, and
-- a finished one with the app's answer. Lua spends most of its time on making tables and strings, and this form takes the fewest.
local RECORD, PROGRESS, BLAME = '>dBddI4I4I4I4c0I4c0I4c0I4c0', '>dddddBBBI4c0', '>Bd'
-- An index's entry is a position, the event's index keys and its full type. With the keys there, trimming need not read the record.
local ENTRY = '>I8c0Bc0c0'
-- The record of every key that is not in the log.
local ABSENT = { state = 0, stored = 0, quarantine = '' }

-- A waiting event that has been replayed is not listed under its state, whose first entry must be the one
-- that has waited longest. It is under REQUEUED by its position, and under REPLAY_TIMES by its replay.
records.REQUEUED, records.REPLAY_TIMES = 8, 9
local INDEXES = { 'state1', 'state2', 'state3', 'state4', 'state5', 'state6', false, 'state8', 'state9' }

function records.index(state, tag)
  if tag == '' then return INDEXES[state] end
  return INDEXES[state] .. tag
end

function records.is_undelivered(rec)
  return rec.state == GO.WAITING or rec.state == GO.DEAD
end

-- new_progress is the part of a record that matters while its event is in the inbox.
function records.new_progress()
  return {
    due = 0, round = 0, spent = 0, stalled = 0, stalled_before = 0, aside = false, forced = false, resent = false, owner = '',
    blame = GO.BLAMELESS, suspected_at = 0,
  }
end

local function decode_progress(packed, at)
  local due, round, spent, stalled, stalled_before, aside, forced, resent, owner, rest = struct.unpack(PROGRESS, packed, at)
  local blame, suspected_at = GO.BLAMELESS, 0
  if rest <= #packed then blame, suspected_at = struct.unpack(BLAME, packed, rest) end
  return {
    due = due, round = round, spent = spent, stalled = stalled, stalled_before = stalled_before,
    aside = aside == 1, forced = forced == 1, resent = resent == 1, owner = owner, blame = blame, suspected_at = suspected_at,
  }
end

local function encode_progress(p)
  local packed = struct.pack(PROGRESS, p.due, p.round, p.spent, p.stalled, p.stalled_before,
    p.aside and 1 or 0, p.forced and 1 or 0, p.resent and 1 or 0, #p.owner, p.owner)
  if p.blame == GO.BLAMELESS then return packed end
  return packed .. struct.pack(BLAME, p.blame, p.suspected_at)
end

local function decode(key, packed)
  if not packed then return ABSENT end
  local kept_since, state, arrived, replayed, duplicates, attempts, stored, event, quarantine, newer, trace, rest = struct.unpack(RECORD, packed)
  local rec = {
    key = key, state = state == records.REQUEUED and GO.WAITING or state, requeued = state == records.REQUEUED,
    event = events.from(key, event, arrived), duplicates = duplicates, attempts = attempts, trace = trace,
    stored = stored, kept_since = kept_since, quarantine = quarantine, newer = newer, replayed = replayed, progress = false, answer = '',
  }
  if records.is_undelivered(rec) then rec.progress = decode_progress(packed, rest) else rec.answer = packed:sub(rest) end
  return rec
end

local function encode(r)
  local event, state = r.event.packed, r.requeued and records.REQUEUED or r.state
  local packed = struct.pack(RECORD, r.kept_since, state, r.event.arrived, r.replayed, r.duplicates, r.attempts, r.stored,
    #event, event, #r.quarantine, r.quarantine, #r.newer, r.newer, #r.trace, r.trace)
  if r.progress then return packed .. encode_progress(r.progress) end
  return packed .. r.answer
end

-- get returns a record in state 0 if the log has no entry for key.
function records.get(key)
  local rec = cache[key]
  if not rec then
    rec = decode(key, redis.call('HGET', KEYS[1] .. 'log', key))
    cache[key] = rec
  end
  return rec
end

-- siblings returns an event's record for each target that the store has known.
function records.siblings(key)
  local all = { records.get(key) }
  for i = 2, #meta.tags do all[i] = records.get(events.key_at(key, meta.tags[i])) end
  return all
end

-- start returns a blank record for a delivery that has its time of arrival.
function records.start(event)
  local rec = {
    key = event.key, state = 0, requeued = false, event = event, duplicates = 0, attempts = 0, trace = '',
    stored = 0, kept_since = 0, quarantine = '', newer = '', replayed = 0, progress = false, answer = '',
  }
  cache[event.key] = rec
  return rec
end

function records.size(rec)
  return math.max(rec.stored - GO.PAYLOAD_HEADER, 0)
end

-- has tells a result that is sent again from a new one. An attempt starts with its length, and a trace is its attempts joined.
function records.has(rec, attempt)
  return attempt and rec.state ~= 0 and rec.trace:find(attempt, 1, true)
end

function records.trace(rec, attempt)
  if not attempt then return end
  if rec.attempts >= GO.TRACE_LIMIT then
    local _, second = struct.unpack('>I4c0', rec.trace)
    local _, third = struct.unpack('>I4c0', rec.trace, second)
    rec.trace = rec.trace:sub(1, second - 1) .. rec.trace:sub(third)
  end
  rec.trace, rec.attempts = rec.trace .. attempt, rec.attempts + 1
end

local function entry_of(event)
  return struct.pack(ENTRY, event.arrived, event.key, #event.index_keys, event.index_keys, event.full_type)
end

-- list_by_keys takes writes.add or writes.remove, as list_by_state does.
function records.list_by_keys(change, index_keys, entry, from)
  for i = from or 1, #index_keys, GO.INDEX_KEY_SIZE do
    change('facets', index_keys:sub(i, i + GO.INDEX_KEY_SIZE - 1) .. entry)
  end
end

local function list_by_state(change, rec, entry)
  local tag = rec.event.tag
  if not rec.requeued then return change(records.index(rec.state, tag), entry) end
  change(records.index(records.REQUEUED, tag), entry)
  change(records.index(records.REPLAY_TIMES, tag), events.position(rec.replayed, rec.key))
end

-- may_trim notes that the index of a finished record may have entries to spare.
function records.may_trim(rec)
  if rec.state ~= 0 and not records.is_undelivered(rec) then grown[records.index(rec.state, rec.event.tag)] = true end
end

-- move puts a record in another state's index. State 0 takes it out of the log.
--
-- A plain inline event enters the log delivered and without a payload, and its workspace's index would be the
-- dearest thing about it. It is left out of that. The log's limit bounds such records, so a search can read them all.
function records.move(rec, state)
  if rec.state == state then return end
  local event = rec.event
  local entry = entry_of(event)
  if rec.state ~= 0 then
    list_by_state(writes.remove, rec, entry)
  elseif state == GO.DELIVERED and rec.stored == 0 and event.workspace ~= '' then
    records.list_by_keys(writes.add, event.index_keys, entry, GO.INDEX_KEY_SIZE + 1)
    meta.note_unlisted(event.arrived)
  else
    records.list_by_keys(writes.add, event.index_keys, entry)
  end
  rec.state, rec.requeued = state, false
  if state == 0 then records.list_by_keys(writes.remove, event.index_keys, entry) else list_by_state(writes.add, rec, entry) end
  records.may_trim(rec)
end

-- amend changes what the indexes say of a record, apart from its state.
function records.amend(rec, changes)
  local function list(change)
    local entry = entry_of(rec.event)
    records.list_by_keys(change, rec.event.index_keys, entry)
    list_by_state(change, rec, entry)
  end
  list(writes.remove)
  for field, value in pairs(changes) do rec[field] = value end
  list(writes.add)
end

local function trim_grown()
  for index in pairs(grown) do
    local excess = writes.read('ZCARD', index) - meta.log_limit
    -- Trimming a few hundred at a time is cheaper.
    if excess > math.min(math.floor(meta.log_limit / 400), GO.BULK_STEP / 2) then require('room').trim(index, excess) end
  end
end

local function write_changes()
  for key in pairs(changed) do
    writes.set_field('log', key, cache[key].state ~= 0 and encode(cache[key]))
  end
  if next(grown) then writes.afterwards(trim_grown) end
end

function records.save(rec)
  if not next(changed) then writes.at_end(write_changes) end
  changed[rec.key] = true
end

function records.count_duplicate(siblings)
  for _, rec in ipairs(siblings) do
    if rec.state ~= 0 then
      rec.duplicates = rec.duplicates + 1
      records.save(rec)
    end
  end
end

return records
