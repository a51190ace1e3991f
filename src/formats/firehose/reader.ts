import { type BlockStore, getBlock } from '../../atproto/car/blocks.js'
import {
  type CommitEvent,
  type Operation,
  placeOfEvent,
  readCommitEvent,
} from '../../atproto/commit-event.js'
import { type Fields, isObject } from '../../atproto/value/encode.js'
import { refuse } from '../../base/errors.js'
import { grouped } from '../../base/wording.js'
import { checkKey } from '../../kv/checks.js'
import { type Facts, newEntry, type RepoEntry } from '../../repo/entry.js'
import { isWritableKey } from '../../repo/keys.js'
import type { Input } from '../files/input.js'
import { Notices } from '../json/notices.js'
import type { JsonShape } from '../json/shape.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'
import type { Account } from '../unsigned/account.js'
import { Collector, errorAt } from '../unsigned/collector.js'
import { factsOfEvent, microsOf } from '../unsigned/event.js'
import { latestEvent } from '../unsigned/repeats.js'
import type { Place } from '../unsigned/sorter.js'
import { withCommits } from './commits.js'
import { type Frame, streamFrames } from './frames.js'

/** The events of `subscribeRepos` as JSON. */
export const shape: JsonShape = {
  events: true,
  repeats: latestEvent,
  withCommits,
  recognises: (line) => messageOf(line) !== undefined,
  read: (line, place, collector) => readMessage(messageOf(line)!, place, collector),
}

/** The same, as the frames that a server sends. */
export async function read(input: Input, options: ReadOptions): Promise<Snapshot> {
  const collector = new Collector(input.name, options)
  const notices = new Notices()
  collector.rules = shape
  try {
    for await (const frames of streamFrames(input)) {
      for (const frame of frames) readFrame(frame, collector, notices)
    }
    collector.notes.push(...notices.notes('frame'))
    return collector.finish('firehose')
  } catch (error) {
    collector.close()
    throw error
  }
}

function readFrame(frame: Frame, collector: Collector, notices: Notices): void {
  const place = `byte ${grouped(frame.offset)}`
  if ('problem' in frame) {
    return collector.unreadable(place, errorAt(place, frame.problem))
  }
  const { header, body } = frame
  if (header.op === -1) notices.add({ level: 'error', text: body.error })
  else if (header.t === '#info') notices.add({ level: 'info', text: body.name })
  else readMessage({ type: (header.t as string).slice(1), body }, place, collector)
}

interface Message {
  /** Such as `commit` or `identity`. */
  type: string
  body: Fields
}

const TYPE_PREFIX = 'com.atproto.sync.subscribeRepos#'

/** A body may stand alone or be the payload of an envelope, and either may name the type. */
function messageOf(line: Fields): Message | undefined {
  const body = isObject(line.payload) ? line.payload : line
  const { $type, seq } = body
  if ('repo' in body && 'ops' in body) return { type: 'commit', body }
  if (typeof seq !== 'number') return undefined
  if (typeof $type === 'string' && $type.startsWith(TYPE_PREFIX)) {
    return { type: $type.slice(TYPE_PREFIX.length), body }
  }
  if (body !== line) return typeof line.type === 'string' ? { type: line.type, body } : undefined
  if (typeof body.did !== 'string' || 'collection' in body || $type !== undefined) return undefined
  return { type: 'blocks' in body ? 'sync' : 'account', body }
}

function readMessage({ type, body }: Message, start: Place, collector: Collector): void {
  if (type !== 'commit' && type !== 'sync') return
  const did = (type === 'commit' ? body.repo : body.did) ?? ''
  const time = microsOf(body.time)
  const read = collector.forAccount(did, placeOfEvent(body) ?? start, (account) => {
    const event = readCommitEvent(body)
    const facts = factsOfEvent(event.rev, time)
    collector.addCommit(account, event.rev ?? '', JSON.stringify(body))
    return { event, facts }
  })
  if (read) readOperations(read.event, read.facts, time, collector)
}

function readOperations(event: CommitEvent, facts: Facts, time: number, collector: Collector): void {
  const { did, place, operations, car } = event
  for (const operation of operations ?? []) {
    const add = (account: Account): void =>
      collector.add(account, place, { entry: entryOf(operation, car.blocks, facts), time })
    collector.forAccount(did, `${place}, ${operation.key}`, add, 'operation')
  }
}

function entryOf({ action, key, cid }: Operation, blocks: BlockStore, facts: Facts): RepoEntry {
  if (!isWritableKey(checkKey(key))) refuse('the key is reserved, or is not collection/rkey')
  if (action === 'delete') return newEntry(key, null, facts)
  const bytes = cid === null ? undefined : getBlock(blocks, cid)
  if (!bytes) refuse(`the record of this ${action} is not among the commit's blocks`)
  return newEntry(key, bytes, facts)
}
