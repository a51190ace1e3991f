import { cidOf, parseCid } from '../../src/atproto/cid.js'
import { seeded } from './random.js'

/**
 * Runs `round` with a generator of its own each time, and counts the outcomes that it names. FUZZ_ROUNDS
 * and FUZZ_SEED make a longer or another run; a failure names the seed that repeats it.
 */
export async function fuzz(rounds, round) {
  const first = Number(process.env.FUZZ_SEED ?? 0)
  const end = first + Number(process.env.FUZZ_ROUNDS ?? rounds)
  const outcomes = {}
  for (let seed = first; seed < end; seed++) {
    try {
      const outcome = await round(seeded(seed))
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1
    } catch (error) {
      throw new Error(`FUZZ_SEED=${seed} FUZZ_ROUNDS=1 fails: ${error.message}`, { cause: error })
    }
  }
  if (process.env.FUZZ_ROUNDS) console.log(JSON.stringify(outcomes))
  return outcomes
}

/** Heads of every CBOR type at its extremes, a link's tag, and bytes that UTF-8 or JSON treat specially. */
const TELLING = Buffer.from(
  '000117181b1f203b40585b5f60787b7f809b9fa0a2bbbfd82af4f6f7f9fbff225c0a2fc2e2edf0',
  'hex',
)

const MUTATIONS = [
  (random, bytes, at) => splice(bytes, at, 1, [random.below(256)]),
  (random, bytes, at) => splice(bytes, at, 1, [random.pick(TELLING)]),
  (random, bytes, at) => splice(bytes, at, 1, [bytes[at] ^ (1 << random.below(8))]),
  (random, bytes, at) => splice(bytes, at, 1, [bytes[at] + random.pick([-1, 1])]),
  (random, bytes, at) => splice(bytes, at, 0, [random.pick(TELLING)]),
  (random, bytes, at) => splice(bytes, at, 1 + random.below(8), []),
  (random, bytes, at) => bytes.subarray(0, at),
  // A head in a longer form than it needs.
  (random, bytes, at) => splice(bytes, at, 1, [(bytes[at] & 0xe0) | 24, bytes[at] & 31]),
  (random, bytes, at) => {
    const from = random.below(bytes.length)
    const copy = bytes.subarray(from, from + 1 + random.below(60))
    return splice(bytes, at, random.pick([0, copy.length]), copy)
  },
]

function splice(bytes, at, removed, added) {
  return Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + removed)])
}

/** A copy with a few small changes, most often one. */
export function mutate(random, bytes) {
  do bytes = random.pick(MUTATIONS)(random, bytes, random.below(bytes.length))
  while (random.chance(0.3))
  return bytes
}

/**
 * Puts `changed` in the place of `original`, and mends each link to it and each link to those in turn, so
 * that the change gets past the hashes. A block must come after those that it links to.
 */
export function mend(blocks, original, changed) {
  const renamed = []
  return blocks.map((block) => {
    let mended = block === original ? changed : block
    for (const [before, after] of renamed) {
      for (let at = 0; (at = mended.indexOf(before, at)) >= 0; at += after.length) {
        mended = splice(mended, at, before.length, after)
      }
    }
    if (mended !== block) renamed.push([block, mended].map((bytes) => parseCid(cidOf(bytes))))
    return mended
  })
}

/**
 * Gives `read` the same bytes as a slice in different surroundings. If it reads nothing outside them, its
 * results are all the same.
 */
export function inSurroundings(bytes, read) {
  return [0x00, 0xf6, 0x61].map((filler) => {
    const all = Buffer.concat([Buffer.alloc(3, filler), bytes, Buffer.alloc(64, filler)])
    const words = new DataView(all.buffer, all.byteOffset, all.length)
    return read({ bytes: all, words, start: 3, end: 3 + bytes.length })
  })
}
