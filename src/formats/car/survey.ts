import type { Block, BlockStore, SharedBlocks } from '../../atproto/car/blocks.js'
import { IndexedBlocks, mix } from '../../atproto/car/indexed-blocks.js'
import { CHANGED, INTACT } from '../../atproto/mst/walk.js'
import { JsonWriter } from '../../atproto/value/json-writer.js'
import { wordsOf } from '../../base/byte-source.js'
import { type Job, startElsewhere } from '../../base/in-parallel.js'
import { type Listed, readRun, type RecordList } from './record-list.js'

/** Below this many bytes, one thread is done before a second has started and warmed up. */
export const MANY_BYTES = 6e6
const MANY_BLOCKS = 1000
/** A thread takes this share of the blocks at a time. */
const PARTS = 200

/** What is known of each block by itself. The arrays are in memory that threads share. */
export interface Survey {
  /** `INTACT` or `CHANGED`. */
  states: Uint8Array
  /**
   * If wanted: for a record in which `verify` could find no fault, the `fingerprint` of its `$type`.
   * Otherwise 0.
   */
  types: Int32Array | undefined
  seed: number
  /** The next part that no thread has taken. */
  next: Int32Array
}

export function newSurvey({ size }: BlockStore, withTypes: boolean): Survey {
  return {
    states: new Uint8Array(new SharedArrayBuffer(size)),
    types: withTypes ? new Int32Array(new SharedArrayBuffer(4 * size)) : undefined,
    seed: (Math.random() * 2 ** 32) | 0,
    next: new Int32Array(new SharedArrayBuffer(4)),
  }
}

/** Sets a second thread to the survey, if that is worthwhile. The result settles when it has stopped. */
export function startSurvey(blocks: BlockStore, survey: Survey): Promise<void> | undefined {
  const shared = blocks.size >= MANY_BLOCKS ? blocks.share?.() : undefined
  return shared && shared.byteLength >= MANY_BYTES ? startElsewhere(SURVEY, shared, survey) : undefined
}

export const SURVEY: Job<SharedBlocks, Survey, void> = {
  name: 'survey',
  start: (blocks) => (survey) => continueSurvey(IndexedBlocks.fromShared(blocks), survey),
}

/** Takes parts until none is left. Blocks are read as they lie, which is much faster than by the tree. */
export function continueSurvey(blocks: BlockStore, survey: Survey): void {
  const json = new JsonWriter()
  const step = Math.ceil(blocks.size / PARTS)
  for (let part; (part = Atomics.add(survey.next, 0, 1)) < PARTS;) {
    surveyPart(blocks, part * step, Math.min((part + 1) * step, blocks.size), survey, json)
  }
}

function surveyPart(blocks: BlockStore, from: number, to: number, survey: Survey, json: JsonWriter): void {
  const { states, types, seed } = survey
  for (let number = from; number < to; number++) {
    const block = blocks.load(number)
    states[number] = block.isIntact() ? INTACT : CHANGED
    if (!types || looksLikeNode(block)) continue
    json.out.length = 0
    const isPlain = json.write(block) === undefined && !json.isUnusual
    if (isPlain) types[number] = fingerprint(block.words, json.typeStart, json.typeEnd, seed)
  }
}

/** The records whose key or content may have a fault, or whose `$type` may not be their collection. */
export function* suspectsIn({ runs }: RecordList, survey: Survey | undefined): Generator<Listed[]> {
  for (const run of runs) {
    const types = run.collection === null ? undefined : survey?.types
    const name = Buffer.from(run.collection ?? '')
    const expected = fingerprint(wordsOf(name), 0, name.length, survey?.seed ?? 0)
    if (types && allAre(expected, types, run.blocks)) continue
    yield readRun(run).filter(({ block }) => types?.[block] !== expected)
  }
}

function allAre(expected: number, types: Int32Array, blocks: Uint32Array): boolean {
  for (let i = 0; i < blocks.length; i++) if (types[blocks[i]] !== expected) return false
  return true
}

/** A map of two fields, the first named `e`. Should it be a record, `verify` will look at it. */
function looksLikeNode({ bytes, start }: Block): boolean {
  return bytes[start] === 0xa2 && bytes[start + 1] === 0x61 && bytes[start + 2] === 0x65
}

/** An odd number that stands for a name, so that a thread need not send the name itself. */
function fingerprint(words: DataView, start: number, end: number, seed: number): number {
  let hash = mix(seed, end - start)
  let at = start
  for (; at + 4 <= end; at += 4) hash = mix(hash, words.getInt32(at, true))
  for (; at < end; at++) hash = mix(hash, words.getUint8(at))
  return hash | 1
}
