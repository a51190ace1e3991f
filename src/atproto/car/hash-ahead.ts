import { availableParallelism } from 'node:os'

export const UNCHECKED = 0
export const INTACT = 1
export const CHANGED = 2

/** Below this many blocks, starting a thread takes longer than hashing them. */
const WORTHWHILE = 30_000

export interface SharedBlocks {
  bytes: Uint8Array
  cids: Uint32Array
  ends: Uint32Array
  states: Uint8Array
}

// Source text, so that it runs the same from the library, the CLI's bundle and a user's.
const THREAD = `
  const { hash } = require('node:crypto')
  const { bytes, cids, ends, states } = require('node:worker_threads').workerData
  for (let block = 0; block < cids.length; block++) {
    const start = cids[block] + 36
    const digest = hash('sha256', bytes.subarray(start, ends[block]), 'latin1')
    let same = 0
    while (same < 32 && digest.charCodeAt(same) === bytes[start - 32 + same]) same++
    if (same === 32) states[block] = ${INTACT}
  }`

/**
 * Marks intact blocks from a second thread, while this one walks the tree. Nothing waits for it:
 * whatever it has not reached, the reader hashes itself, so it may be slow or fail without harm.
 */
export function hashAhead(blocks: SharedBlocks): void {
  if (
    blocks.cids.length < WORTHWHILE ||
    !(blocks.bytes.buffer instanceof SharedArrayBuffer) ||
    availableParallelism() < 2
  ) {
    return
  }
  const { Worker } = process.getBuiltinModule('node:worker_threads')
  const options = {
    eval: true,
    workerData: blocks,
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: 3 },
  }
  new Worker(THREAD, options).on('error', () => undefined).unref()
}
