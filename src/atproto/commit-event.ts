import { refuse, RepobaseError } from '../base/errors.js'
import { type Car, readCar } from './car/reader.js'
import { parseCid } from './cid.js'
import { type Fields, isObject, readBase64 } from './value/encode.js'

/** What a commit says that it did to one record. */
export interface Operation {
  action: 'create' | 'update' | 'delete'
  key: string
  /** The record's CID after it, and before it. Null where there is none, or the event does not say. */
  cid: string | null
  prev: string | null
}

/** A `#commit` or `#sync` event of the firehose. Only its form has been checked. */
export interface CommitEvent {
  /** For messages: its `seq`. */
  place: string
  did: string
  rev: string | null
  /** The rev and the MST root of the commit before. */
  since: string | null
  prevData: string | null
  /** The commit's CID. */
  commit: string
  /** Null for a `#sync` event, which states a commit and not how the repo came to it. */
  operations: Operation[] | null
  car: Car
}

export function placeOfEvent({ seq }: Fields): string | undefined {
  return typeof seq === 'number' ? `seq ${seq}` : undefined
}

/** From the body of a frame in atproto JSON. */
export function readCommitEvent(body: Fields): CommitEvent {
  const isSync = !('repo' in body)
  const did = textOf(isSync ? body.did : body.repo, 'repo') ?? refuse('it names no account')
  if (body.tooBig === true) refuse('the server left out its operations, as the commit was too big')
  const blocks = readBase64(isObject(body.blocks) ? body.blocks.$bytes : (body.blocks ?? ''))
  if (!blocks) refuse('its "blocks" are not bytes')
  if (blocks.length === 0) refuse('it has no "blocks", which goat prints only when asked to')
  const car = readBlocks(blocks)
  if (!isSync && !Array.isArray(body.ops)) refuse('its "ops" are not a list')
  const rev = textOf(body.rev, 'rev')
  return {
    place: placeOfEvent(body) ?? `rev ${rev}`,
    did,
    rev,
    since: textOf(body.since, 'since'),
    prevData: linkOf(body.prevData, 'prevData'),
    commit: (isSync ? null : linkOf(body.commit, 'commit')) ?? car.root,
    operations: isSync ? null : (body.ops as unknown[]).map(readOperation),
    car,
  }
}

function readBlocks(bytes: Buffer): Car {
  try {
    return readCar(bytes)
  } catch (error) {
    throw error instanceof RepobaseError ? error.reworded(`its "blocks" are no CAR: ${error.message}`) : error
  }
}

function readOperation(operation: unknown): Operation {
  const { action, path, cid, prev } = isObject(operation) ? operation : ({} as Fields)
  if (typeof path !== 'string') refuse('an operation has no "path"')
  if (action !== 'create' && action !== 'update' && action !== 'delete') {
    refuse(`the operation ${JSON.stringify(action)} on ${path} is not create, update or delete`)
  }
  return { action, key: path, cid: linkOf(cid, 'cid'), prev: linkOf(prev, 'prev') }
}

function textOf(value: unknown, field: string): string | null {
  if (value == null || value === '') return null
  return typeof value === 'string' ? value : refuse(`its "${field}" is not text`)
}

/** Programs print a link as atproto JSON, as DAG-JSON, or as bare text. */
function linkOf(value: unknown, field: string): string | null {
  if (value == null) return null
  const cid = isObject(value) ? (value.$link ?? value['/']) : value
  return typeof cid === 'string' && parseCid(cid) ? cid : refuse(`its "${field}" is not a CID`)
}
