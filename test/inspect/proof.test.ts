import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readCar } from '../../src/atproto/car/reader.js'
import { findPath } from '../../src/atproto/mst/path.js'
import { layerOf } from '../../src/atproto/mst/node.js'
import { cidOf, encodeRecord, generateKey, readSigningKey, verify } from '../../src/index.js'
import {
  blocksOf,
  carOf,
  carOfNodes,
  DID,
  didDocument,
  note,
  NOTE,
  notes,
  pack,
  signer,
} from '../support/cars.js'
import { link } from '../support/frames.js'
import { DATA, noData, sandbox } from '../support/sandbox.js'

const RECORDS = notes(60)
const { commit, nodes, data } = await blocksOf(RECORDS)
const { blocks } = readCar(await carOf(RECORDS))

/** The commit, the nodes on the path to a key, and its record if it has one. */
function proofOf(key) {
  const path = findPath(blocks, data, key).nodes
  const record = RECORDS[key] ? [encodeRecord(RECORDS[key])] : []
  return [commit, ...nodes.filter((node) => path.includes(cidOf(node))), ...record]
}

async function verdictOn(car, ...args) {
  const { status, out, err } = await sandbox().cli('verify', '-', '--json', ...args, { stdin: car })
  return { status, err, ...JSON.parse(out) }
}

test.for([
  ['n05', 'present'],
  ['n05a', 'absent'],
])('a proof shows that %s is %s, and with any block lost or changed shows nothing', async ([rkey, proof]) => {
  const args = ['--record', `${NOTE}/${rkey}`]
  const parts = proofOf(`${NOTE}/${rkey}`)
  expect(await verdictOn(pack(commit, parts), ...args, '--key', signer.didKey)).toMatchObject({
    status: 0,
    proof,
    signature: 'valid',
  })
  for (const [index, block] of parts.entries()) {
    for (const spoiled of [
      parts.toSpliced(index, 1),
      parts.with(index, [block, Buffer.from(block).reverse()]),
    ]) {
      expect(await verdictOn(pack(commit, spoiled), ...args)).toMatchObject({ status: 1, proof: 'unproven' })
    }
  }
})

test("a proof says nothing of another account's record, nor does a misshapen tree", async () => {
  const key = `${NOTE}/n05`
  const car = pack(commit, proofOf(key))
  expect(await verdictOn(car, '--record', `at://${DID}/${key}`)).toMatchObject({ proof: 'present' })
  expect(await verdictOn(car, '--record', `at://did:web:other.example/${key}`)).toMatchObject({
    status: 1,
    proof: 'unproven',
  })

  const value = link(cidOf(encodeRecord(note('x'))))
  const keys = Object.keys(RECORDS)
    .filter((key) => layerOf(key) === 0)
    .slice(0, 2)
    .reverse()
  const unsorted = encodeRecord({
    l: null,
    e: keys.map((key) => ({ k: Buffer.from(key), p: 0, t: null, v: value })),
  })
  expect(await verdictOn(await carOfNodes([unsorted]), '--record', keys[0])).toMatchObject({
    proof: 'unproven',
  })
  const stdin = JSON.stringify({ collection: NOTE, rkey: 'n05', record: {} })
  expect(await sandbox().fails(2, 'verify', '-', '--record', key, { stdin })).toMatch(/no signed tree/)
})

test('a proof is not taken for that of another --did, a handle or a short name', async () => {
  const key = `${NOTE}/n05`
  const stdin = pack(commit, [commit, ...nodes, encodeRecord(RECORDS[key])])
  const box = sandbox()
  const args = ['verify', '-', '--record']
  expect(await box.fails(4, ...args, key, '--did', 'did:web:other.example', { stdin })).toContain(DID)
  expect(await box.fails(2, ...args, 'note/n05', { stdin })).toMatch(/"note" in full/)
  const { err } = await box.cli(...args, `at://someone.example/${key}`, { stdin })
  expect(err).toContain(`OK: at://${DID}/${key} is present`)
  expect(err).toContain('cannot show that this account is someone.example')
})

test('plain verify fails a proof and points to the flags; --partial counts what it lacks', async () => {
  const parts = proofOf(`${NOTE}/n05`)
  const plain = await verdictOn(pack(commit, parts))
  expect(plain).toMatchObject({ status: 1, err: expect.stringMatching(/--record RECORD or --partial/) })
  const records = plain.problems.filter(({ place }) => place.startsWith(NOTE)).length
  expect(await verdictOn(pack(commit, parts), '--partial')).toMatchObject({
    status: 0,
    records: 1,
    missing: { records, subtrees: plain.problems.length - records },
  })
  const changed = pack(commit, parts.with(-1, [parts.at(-1), encodeRecord(note('forged'))]))
  expect(await verdictOn(changed, '--partial')).toMatchObject({ status: 1, problems: [{ kind: 'hash' }] })
  expect((await verdictOn(pack(commit, parts).subarray(0, -5), '--partial')).problems).toMatchObject([
    { kind: 'file' },
  ])
})

test('the key is taken from each document that people fetch, and only for its own account', async () => {
  const path = sandbox().write('a.car', await carOf(RECORDS))
  const { didKey: otherKey } = await readSigningKey(await generateKey())
  const operation = (atproto) => ({ type: 'plc_operation', verificationMethods: { atproto } })
  const documentsOf = (did) => [
    didDocument(did),
    { did, didDoc: didDocument(did) },
    { did, ...operation(signer.didKey) },
    [
      { did, operation: operation(otherKey), nullified: false },
      { did, operation: { type: 'create', signingKey: signer.didKey }, nullified: false },
      { did, operation: operation(otherKey), nullified: true },
    ],
  ]
  for (const key of documentsOf(DID)) expect((await verify(path, { key })).signature).toBe('valid')
  for (const key of documentsOf('did:web:other.example')) {
    expect((await verify(path, { key })).signature).toBe('invalid')
  }
  await expect(verify(path, { key: [operation(signer.didKey), { type: 'plc_tombstone' }] })).rejects.toThrow(
    /tombstone/,
  )
  await expect(verify(path, { key: [] })).rejects.toThrow(/no PLC log/)
})

test.skipIf(noData).for([
  ['n05', 'present'],
  ['n03', 'absent'],
])('evidence/proof-of-%s.car is %s', async ([rkey, proof]) => {
  const path = join(DATA, `evidence/proof-of-${rkey}.car`)
  expect(await verify(path, { record: `${NOTE}/${rkey}` })).toMatchObject({ ok: true, proof })
})
