import assert from 'node:assert/strict'
import { cborToLexRecord, verifyRepoCar } from '@atproto/repo'
import { expect, test } from 'vitest'
import { cidOf } from '../../src/atproto/cid.js'
import { NodeReader } from '../../src/atproto/mst/node-reader.js'
import { readNode, writeNode } from '../../src/atproto/mst/node.js'
import { ByteWriter } from '../../src/atproto/value/byte-writer.js'
import { Malformed } from '../../src/atproto/value/cbor.js'
import { toJson } from '../../src/atproto/value/decode.js'
import { JsonWriter } from '../../src/atproto/value/json-writer.js'
import { inert } from '../../src/base/wording.js'
import { diff, encodeRecord, openSnapshot, RepobaseError, rootOf, verify } from '../../src/index.js'
import { blocksOf, note, NOTE, notes, pack } from '../support/cars.js'
import { fuzz, inSurroundings, mend, mutate } from '../support/fuzz.js'
import { collect } from '../support/sandbox.js'

const LINK = { $link: cidOf(Buffer.from('link')) }
const RECORDS = [
  note('plain text of some length'),
  note('"quoted"\\\n\t\u007f\u0085 \u2028\u202e … 雨 🌱', { langs: ['en', 'ja'], é: '' }),
  note('numbers', { all: [0, 23, 24, 255, 256, 65536, 2 ** 32, 2 ** 53 - 1, -1, -25, -(2 ** 53) + 1, 1.5] }),
  note('kinds', {
    yes: true,
    no: false,
    none: null,
    bytes: { $bytes: 'AAECAwQ' },
    link: LINK,
    deep: [[{}], []],
  }),
  note('blob', { image: { $type: 'blob', ref: LINK, mimeType: 'image/png', size: 1 }, $deleted: false }),
].map((record) => encodeRecord(record))

/** What the reference library decoded, as atproto JSON. */
function asJson(value) {
  if (value === null || typeof value !== 'object') return typeof value === 'bigint' ? Number(value) : value
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString('base64').replace(/=+$/, '') }
  if (Array.isArray(value)) return value.map(asJson)
  if (value.asCID === value) return { $link: value.toString() }
  if (value.constructor?.name === 'BlobRef') return asJson(value.original)
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, asJson(inner)]))
}

function attempt(work) {
  try {
    return work()
  } catch {
    return undefined
  }
}

test('a mutated record is refused, or its JSON encodes back to it and is what the reference reads', async () => {
  const writer = new JsonWriter()
  const outcomes = await fuzz(20_000, (random) => {
    const bytes = mutate(random, random.pick(RECORDS))
    const [first, ...others] = inSurroundings(bytes, (slice) => {
      writer.out.length = 0
      return { reason: writer.write(slice), json: writer.out.view().toString() }
    })
    for (const { reason, json } of others) {
      assert.equal(reason, first.reason)
      if (reason === undefined) assert.equal(json, first.json)
    }
    if (first.reason !== undefined) return 'refused'
    const record = JSON.parse(first.json)
    assert.equal(first.json, inert(first.json))
    assert.deepEqual(encodeRecord(record), bytes)
    const theirs = attempt(() => cborToLexRecord(bytes))
    if (!theirs) return 'read'
    assert.deepEqual(record, asJson(theirs))
    return 'read by both'
  })
  expect(Object.keys(outcomes)).toEqual(expect.arrayContaining(['refused', 'read by both']))
})

const REPO = await blocksOf({
  ...notes(24),
  ...Object.fromEntries(RECORDS.map((bytes, number) => [`${NOTE}/r${number}`, bytes])),
  'com.example.other/雨': note('other'),
})
const BLOCKS = [...REPO.leaves, ...REPO.nodes, REPO.commit]
const WHOLE = pack(REPO.commit, BLOCKS)
const ASCII_REPO = await blocksOf({ ...notes(24), 'com.example.other/a': RECORDS[1] })

test('a mutated node is refused, or is called flawed, or encodes back to the same bytes', async () => {
  const reader = new NodeReader()
  const outcomes = await fuzz(20_000, (random) => {
    const bytes = mutate(random, random.pick(REPO.nodes))
    const [first, ...others] = inSurroundings(bytes, (slice) => {
      try {
        reader.read(slice)
        assert.ok(reader.cids.slice(0, reader.linkCount).every((at) => at + 36 <= slice.end))
        return { flaw: reader.flaw, keys: reader.keys.view().toString('hex') }
      } catch (error) {
        if (error instanceof Malformed) return { refusal: error.message }
        throw error
      }
    })
    for (const other of others) assert.deepEqual(other, first)
    if (first.refusal || first.flaw) return first.flaw ? 'flawed' : 'refused'
    const out = new ByteWriter()
    writeNode(out, readNode(bytes))
    assert.deepEqual(out.view(), bytes)
    return 'read'
  })
  expect(Object.keys(outcomes).sort()).toEqual(['flawed', 'read', 'refused'])
})

function mutatedCar(random) {
  if (random.chance(0.2)) return mutate(random, WHOLE)
  const { leaves, nodes, commit } = random.chance(0.3) ? REPO : ASCII_REPO
  const original = random.chance(0.75) ? random.pick(nodes) : random.pick([...leaves, commit])
  const blocks = mend([...leaves, ...nodes, commit], original, mutate(random, original))
  return pack(blocks.at(-1), random.shuffle(blocks))
}

test('a mutated CAR never crashes a reader, and if it is taken, it holds what the reference reads', async () => {
  const outcomes = await fuzz(2000, async (random) => {
    const car = mutatedCar(random)
    let source
    try {
      source = await openSnapshot(car, { salvage: true, willVerify: true })
      await source.get([])
    } catch (error) {
      if (error instanceof RepobaseError) return 'refused'
      throw error
    }
    // Looking only at suspects must find all that looking at every record does.
    assert.deepEqual(await verify(source), await verify(await openSnapshot(car, { salvage: true })))
    const entries = await collect(source.pages())
    for (const { cid, bytes } of entries) assert.equal(cidOf(bytes), cid)
    if (source.faults.length > 0) {
      const lazily = await Promise.all(
        [WHOLE, car].map((bytes) => openSnapshot(bytes, { lazy: true }).catch(() => source)),
      )
      await collect(diff(...lazily)).catch((error) => assert.equal(error.code, 'damaged'))
      return 'damaged'
    }

    assert.equal(await rootOf(source), source.tree.root)
    const theirs = await verifyRepoCar(car).catch(() => undefined)
    if (!theirs) return 'read'
    assert.deepEqual(
      entries.map(({ key, cid }) => `${key} ${cid}`),
      theirs.creates.map(({ collection, rkey, cid }) => `${collection}/${rkey} ${cid}`),
    )
    return 'read by both'
  })
  expect(Object.keys(outcomes)).toEqual(expect.arrayContaining(['refused', 'damaged', 'read by both']))
})

test('every character is written as JSON.stringify and inert would have it, wherever in a word it lies', () => {
  for (let code = 0; code < 0x10100; code++) {
    if (code >= 0xd800 && code < 0xe000) continue
    const texts = (code < 0x100 ? [0, 1, 2, 3, 4, 5] : [code % 6]).map(
      (before) => 'a'.repeat(before) + String.fromCodePoint(code) + 'b'.repeat(code % 5),
    )
    assert.equal(toJson(encodeRecord({ texts })), inert(JSON.stringify({ texts })))
  }
})
