import { P256Keypair } from '@atproto/crypto'
import { cidForRecord, MemoryBlockstore, MST, readCarWithRoot, verifyRepoCar } from '@atproto/repo'
import { existsSync, readdirSync, statSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { readCar } from '../../src/atproto/car/reader.js'
import { cidOf, encodeRecord, exportSource, openSnapshot, rootOf, walkTree } from '../../src/index.js'
import {
  blocksOf,
  carOf,
  DID,
  didDocument,
  KEY_HEX,
  note,
  NOTE,
  notes,
  pack,
  rev,
  signer,
} from '../support/cars.js'
import { seeded } from '../support/random.js'
import { memoryRepo, sandbox } from '../support/sandbox.js'

test.for([1, 2, 3, 4, 5, 6])(
  'the reference library builds the same root, and verifies our export (seed %i)',
  async (seed) => {
    const random = seeded(seed)
    const repo = await memoryRepo()
    await repo.apply([])
    const storage = new MemoryBlockstore()
    let tree = await MST.create(storage)
    const keys = new Set(
      Array.from(
        { length: [0, 1, 5, 60, 300, 1100][seed - 1] },
        () => `com.example.${random.pick(['a', 'ab', 'b'])}/${random.text(1 + random.below(12), 'abZ09:~')}`,
      ),
    )
    for (const key of keys) {
      const record = note(random.text(2))
      await repo.putRecord(...key.split('/'), record)
      tree = await tree.add(key, await cidForRecord(record))
    }
    expect(await repo.read(rootOf)).toBe(String(await tree.getPointer()))

    const pieces = []
    await exportSource(repo, (piece) => pieces.push(Buffer.from(piece)), { as: 'car', signer, did: DID })
    expect((await verifyRepoCar(Buffer.concat(pieces), DID, signer.didKey)).creates).toHaveLength(keys.size)
  },
)

test('an export is the commit, then the tree depth first, and nothing else', async () => {
  const box = sandbox()
  await box.ok(
    'import',
    box.write(
      'a.car',
      await carOf(
        { ...notes(300), [`${NOTE}/twin`]: note('note 7') },
        { alter: (blocks) => [...blocks, encodeRecord(note('stray'))].reverse() },
      ),
    ),
  )
  await box.ok('export', box.path('b.car'))
  const source = await openSnapshot(box.path('b.car'))
  const order = new Set([source.commit.cid])
  await walkTree(source, ({ cid }) => order.add(cid))
  const { blocks } = readCar(box.read('b.car'))
  expect(Array.from({ length: blocks.size }, (_, number) => blocks.load(number).cid)).toEqual([...order])
})

describe('signing', () => {
  async function edited() {
    const box = sandbox()
    await box.ok('import', box.write('a.car', await carOf(notes(5), { revision: 9e8 })))
    await box.ok('delete', NOTE, 'n1')
    return box
  }

  test('an unchanged repo reuses its commit, and a changed one needs a key', async () => {
    const box = await edited()
    expect(await box.fails(2, 'export', box.path('b.car'))).toMatch(/--signing-key/)
    expect(readdirSync(box.folder).sort()).toEqual(['a.car', 'repobase.db'])
    await box.ok('undo')
    await box.ok('put', NOTE, 'scratch', '{}', '--ttl', '1h')
    expect((await box.cli('export', box.path('b.car'))).err).toMatch(/Left out 1 record with a TTL/)
    expect((await box.json('info', box.path('b.car'))).commit).toBe(
      (await box.json('info', box.path('a.car'))).commit,
    )
  })

  test.for(['k256', 'p256'])('with a %s key from keygen, past a rev from the future', async (curve) => {
    const box = await edited()
    const { didKey } = await box.json('keygen', box.path('key'), '--curve', curve)
    expect(statSync(box.path('key')).mode & 0o777).toBe(0o600)
    await box.fails(2, 'keygen', box.path('key'))
    // Half of all raw signatures are high-S, which the reference library refuses.
    for (let times = 0; times < 8; times++) {
      const summary = await box.json('export', box.path('b.car'), '--signing-key', box.path('key'), '--force')
      expect(summary.rev > rev(9e8)).toBe(true)
      expect((await verifyRepoCar(box.read('b.car'), DID, didKey)).creates).toHaveLength(4)
    }
    expect((await box.json('info')).rev).toBe(rev(9e8))
  })

  test('keys are read as people keep them, and never repeated', async () => {
    const box = await edited()
    const sign = (content, ...flags) =>
      box.cli('export', box.path('b.car'), '--force', '--signing-key', box.write('key', content), ...flags)
    for (const content of [`\ufeff${KEY_HEX.toUpperCase()}\r\n`, `SIGNING_KEY_HEX=${KEY_HEX}\n`]) {
      expect((await sign(content)).status).toBe(0)
      await box.ok('verify', box.path('b.car'), '--key', signer.didKey)
    }
    const raw = '9c07'.repeat(16)
    await sign(Buffer.from(raw, 'hex'), '--curve', 'p256')
    await box.ok('verify', box.path('b.car'), '--key', (await P256Keypair.import(raw)).did())
    await sign(KEY_HEX, '--curve', 'p256')
    await box.ok('verify', box.path('b.car'), '--key', (await P256Keypair.import(KEY_HEX)).did())
    for (const refused of [
      await sign(`${KEY_HEX}0`),
      await box.cli('export', box.path('c.car'), '--signing-key', KEY_HEX),
    ]) {
      expect(refused.status).toBe(2)
      expect(refused.err).not.toContain('5a5a')
    }
  })

  test('verify says whether the signature holds, or that it did not look', async () => {
    const box = await edited()
    const car = box.path('a.car')
    expect((await box.cli('verify', car)).err).toMatch(/signature was not checked/)
    expect(
      await box.json(
        'verify',
        car,
        '--did-doc',
        box.write('did.json', JSON.stringify(didDocument(DID, 'https://pds.example'))),
      ),
    ).toMatchObject({ ok: true, signature: 'valid' })
    const wrong = await box.cli('verify', car, '--json', '--key', (await P256Keypair.create()).did())
    expect([wrong.status, JSON.parse(wrong.out).signature]).toEqual([1, 'invalid'])
    expect(await box.json('verify', '--key', signer.didKey)).toMatchObject({
      signature: 'valid',
      notes: [expect.stringMatching(/1 local edit/)],
    })
  })

  test.for([
    ['without prev', { version: 3, rev: rev(1) }],
    ['of version 2', { version: 2, prev: null }],
  ])('a commit %s is checked over the fields that it has', async ([, fields]) => {
    const box = sandbox()
    const { data, nodes, leaves } = await blocksOf(notes(3))
    const unsigned = { did: DID, data: { $link: data }, ...fields }
    const commit = encodeRecord({ ...unsigned, sig: await signer.sign(encodeRecord(unsigned)) })
    await box.ok('import', box.write('a.car', pack(commit, [...leaves, ...nodes, commit])))
    expect(await box.json('verify', '--key', signer.didKey)).toMatchObject({
      ok: true,
      signature: 'valid',
      records: 3,
    })
    await box.ok('export', box.path('b.car'))
    expect(String((await readCarWithRoot(box.read('b.car'))).root)).toBe(cidOf(commit))
  })
})

test('an export replaces nothing unless forced, and never its own store', async () => {
  const box = sandbox()
  await box.ok('put', NOTE, 'a', '{}')
  await box.fails(2, 'export', box.write('out.ndjson', 'precious'))
  await box.fails(2, 'export', box.db, '--as', 'ndjson', '--force')
  box.write('documents/letter.txt', 'precious')
  await box.fails(2, 'export', box.path('documents'), '--force')
  await box.fails(5, 'export', box.path('nowhere/out.ndjson'))
  expect([String(box.read('out.ndjson')), existsSync(box.path('documents/letter.txt'))]).toEqual([
    'precious',
    true,
  ])
  await box.ok('export', box.path('tree'), '--as', 'dir')
  await box.ok('delete', NOTE, 'a')
  await box.ok('export', box.path('tree'), '--force')
  expect(readdirSync(box.path('tree'))).toEqual(['_commit.json'])
})

test('a large CAR, which a second thread helps to hash, is checked as strictly', async () => {
  const box = sandbox()
  const records = Object.fromEntries(Object.keys(notes(31_000)).map((key) => [key, note(key.repeat(4))]))
  const car = await carOf(records)
  expect(await box.json('verify', box.write('good.car', car))).toMatchObject({ ok: true, records: 31_000 })
  car[car.lastIndexOf('n00007')] ^= 1
  expect(await box.fails(2, 'import', box.write('bad.car', car))).toMatch(
    /n00007: the record's block does not match its hash/,
  )
})
