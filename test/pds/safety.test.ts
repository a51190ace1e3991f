// What the reference PDS holds after a push, read with @atproto/repo and getBlob.
import { verifyRepoCar } from '@atproto/repo'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { cidOf, pull, push } from '../../src/index.js'
import { note, NOTE, notes } from '../support/cars.js'
import { sendJson } from '../support/http.js'
import { hasPds, PASSWORD, startPds, startProxy } from '../support/pds.js'
import { lacking } from '../support/programs.js'
import { seeded } from '../support/random.js'
import { memoryRepo } from '../support/sandbox.js'

describe.skipIf(lacking('the reference PDS', hasPds))('a push to the reference PDS', () => {
  let network
  beforeAll(async () => void (network = await startPds()))
  afterAll(() => network.stop())

  /** `recordsOf` gets three uploaded blobs. The server refuses a batch of more than `most` writes. */
  async function pulled(recordsOf, most = 200) {
    const account = await network.createAccount()
    const blobs = []
    for (const text of ['one', 'two', 'three']) {
      blobs.push((await account.call('repo.uploadBlob', Buffer.from(text), 'text/plain')).blob)
    }
    const records = Object.entries(recordsOf(blobs))
    await account.fill(Object.fromEntries(records.map(([rkey, record]) => [`${NOTE}/${rkey}`, record])))
    const proxy = await startProxy(network.pds, ({ method, body, response }) => {
      if (method === 'applyWrites' && JSON.parse(body).writes.length > most) {
        return sendJson(response, {}, 413)
      }
    })
    const repo = await memoryRepo()
    const options = { account: account.did, plc: network.plc, pds: proxy.url, password: PASSWORD }
    await pull(repo, options)

    const edit = (changes) =>
      repo.apply(
        Object.entries(changes).map(([rkey, record]) =>
          record
            ? { action: 'put', collection: NOTE, rkey, record }
            : { action: 'delete', collection: NOTE, rkey },
        ),
      )
    /** The server's export is whole, and it serves each blob that a record names, here or there. */
    async function expectSound() {
      const { creates } = await verifyRepoCar(await account.car())
      const held = await account.call(`repo.listRecords?repo=${account.did}&collection=${NOTE}&limit=100`)
      const named = JSON.stringify([held, await repo.listRecords()])
      for (const { ref } of blobs.filter(({ ref }) => named.includes(ref.$link))) {
        await account.call(`sync.getBlob?did=${account.did}&cid=${ref.$link}`)
      }
      return creates.map(({ rkey, cid }) => [rkey, String(cid)])
    }
    async function expectPushed() {
      const ours = []
      for (const { rkey } of await repo.listRecords()) {
        ours.push([rkey, cidOf((await repo.getEntry(NOTE, rkey)).bytes)])
      }
      expect(await expectSound()).toEqual(ours)
    }
    return { blobs, proxy, edit, expectSound, expectPushed, push: () => push(repo, options) }
  }

  test.for([
    ['a rename', { a: note('m'), m: null, b: note('z'), z: null }],
    ['a swap', { m: note('z'), z: note('m') }],
    ['a copy, then an edit of the original', { a: note('m'), m: note('edited') }],
  ])('of %s keeps every block', async ([, changes]) => {
    const account = await pulled(() => Object.fromEntries([...'cdefghmz'].map((rkey) => [rkey, note(rkey)])))
    await account.edit(changes)
    await account.push()
    await account.expectPushed()
  })

  test('keeps two swapped images where a batch would end between them', async () => {
    const account = await pulled(([x, y]) => ({ y: note('y', { blob: x }), z: note('z', { blob: y }) }))
    const [x, y] = account.blobs
    const others = Object.entries(notes(199)).map(([key, record]) => [key.split('/')[1], record])
    await account.edit({
      ...Object.fromEntries(others),
      y: note('y', { blob: y }),
      z: note('z', { blob: x }),
    })
    await account.push()
    await account.expectPushed()
  })

  test('moves images along a chain, one write at a time', async () => {
    const account = await pulled(
      ([x, y, z]) => ({ a: note('a', { x }), b: note('b', { y }), c: note('c', { z }), d: note('d') }),
      1,
    )
    const [x, y, z] = account.blobs
    await account.edit({ a: note('a'), b: note('b', { x }), c: note('c', { y }), d: note('d', { z }) })
    await account.push()
    await account.expectPushed()
  })

  test('sends nothing of a cycle that the server will not take whole', async () => {
    const account = await pulled(([x, y]) => ({ a: note('a', { x }), b: note('b', { y }) }), 1)
    const before = await account.expectSound()
    await account.edit({ a: note('a', { y: account.blobs[1] }), b: note('b', { x: account.blobs[0] }) })
    await expect(account.push()).rejects.toThrow(/note\/a, com.example.note\/b/)
    expect(await account.expectSound()).toEqual(before)
  })

  test('refuses to swap two whole records with images, until a third holds the images', async () => {
    const account = await pulled(([x, y]) => ({ a: note('a', { x }), b: note('b', { y }) }))
    const [x, y] = account.blobs
    await account.edit({ a: note('b', { y }), b: note('a', { x }) })
    await expect(account.push()).rejects.toThrow(/another rkey/)
    expect(account.proxy.count('applyWrites')).toBe(0)
    await account.edit({ copy: note('a', { x }) })
    await account.push()
    await account.expectPushed()
  })

  test.for([
    ['800 kB of bytes', { data: { $bytes: Buffer.alloc(800_001).toString('base64') } }, /as JSON/],
    ['a __proto__ field', JSON.parse('{"list":[{"__proto__":1}]}'), /__proto__/],
  ])('stops at the plan for a record with %s', async ([, fields, reason]) => {
    const account = await pulled(() => ({}))
    await account.edit({ a: note('fine'), z: note('', fields) })
    await expect(account.push()).rejects.toThrow(reason)
    expect(account.proxy.count('applyWrites')).toBe(0)
  })

  test.for(Array.from({ length: Number(process.env.REPOBASE_PUSHES ?? 16) }, (_, seed) => seed))(
    'of random edits in tiny batches loses no block and no blob (seed %i)',
    async (seed) => {
      const random = seeded(seed)
      const recordOf = (blobs) =>
        note(random.pick(['p', 'q']), { blobs: blobs.filter(() => random.chance(0.3)) })
      const RKEYS = [...'abcdef']
      let first
      const account = await pulled(
        (blobs) => (first = Object.fromEntries(RKEYS.slice(1, 5).map((rkey) => [rkey, recordOf(blobs)]))),
        1 + random.below(4),
      )
      const held = account.blobs.filter(({ ref }) => JSON.stringify(first).includes(ref.$link))
      const next = () => random.pick([null, recordOf(held), recordOf(held), ...Object.values(first)])
      await account.edit(Object.fromEntries(RKEYS.map((rkey) => [rkey, next()])))
      const refusal = await account.push().then(
        () => undefined,
        (error) => error,
      )
      if (!refusal) return account.expectPushed()
      expect(refusal.message).toMatch(/trade blobs/)
      await account.expectSound()
    },
  )
})
