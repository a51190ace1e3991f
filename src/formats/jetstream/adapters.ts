import { type Fields, isObject } from '../../atproto/value/encode.js'

/** A line of any program, in the same words. Nothing in it has been checked. */
export interface Event {
  /** Undefined if the program does not say. */
  did: unknown
  /** Microseconds since 1970, or a date. */
  time?: unknown
  /** What happened to a record. Undefined for news of the account itself, such as a new handle. */
  change?: {
    action: unknown
    collection: unknown
    rkey: unknown
    rev: unknown
    record: unknown
    cid: unknown
  }
}

/** Undefined for a line of another program. */
type Adapter = (line: Fields) => Event | undefined

/** The programs agree on every field but the one that says what was done. */
function changeOf(fields: unknown, actionField: string): NonNullable<Event['change']> {
  const {
    [actionField]: action,
    collection,
    rkey,
    rev,
    record,
    cid,
  } = isObject(fields) ? fields : ({} as Fields)
  return { action, collection, rkey, rev, record, cid }
}

const jetstream1: Adapter = ({ kind, did, time_us: time, commit }) => {
  if (typeof kind !== 'string' || typeof did !== 'string') return undefined
  return kind === 'commit' || commit != null ? { did, time, change: changeOf(commit, 'operation') } : { did }
}

/** Each event comes as the payload of a message, from which a client may have taken it. */
const jetstream2: Adapter = (line) => {
  const event = line.$type === 'message' && isObject(line.payload) ? line.payload : line
  const { $type, did = '', time } = event
  if (typeof $type !== 'string' || !$type.startsWith('network.bsky.jetstream.')) return undefined
  if ($type.endsWith('#info')) return undefined
  return $type.endsWith('#commit') ? { did, time, change: changeOf(event, 'operation') } : { did }
}

const ACTIONS_OF_2024 = new Map<unknown, string>([
  ['c', 'create'],
  ['u', 'update'],
  ['d', 'delete'],
])

const jetstream2024: Adapter = ({ type, did, time_us: time, commit, payload }) => {
  if (typeof type !== 'string' || typeof did !== 'string' || typeof time !== 'number') return undefined
  if (type !== 'com' && commit == null) return { did }
  const change = changeOf(commit ?? payload, 'type')
  change.action = ACTIONS_OF_2024.get(change.action) ?? change.action
  return { did, time, change }
}

const tap: Adapter = (line) => {
  if (typeof line.id !== 'number' || typeof line.type !== 'string') return undefined
  const event = line[line.type]
  if (!isObject(event)) return undefined
  const { did = '' } = event
  return line.type === 'record' ? { did, change: changeOf(event, 'action') } : { did }
}

/** `goat firehose --ops`. */
const goat: Adapter = (line) => {
  if (!('seq' in line && 'action' in line && 'collection' in line)) return undefined
  return { did: line.did, time: line.time, change: changeOf(line, 'action') }
}

export function eventOf(line: Fields): Event | undefined {
  return jetstream1(line) ?? jetstream2(line) ?? jetstream2024(line) ?? tap(line) ?? goat(line)
}
