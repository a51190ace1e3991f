import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { picture, pictures, postKey, postsWith, postWith } from '../support/blobs.js'
import { sendJson } from '../support/http.js'
import { hasPds, PASSWORD, startPds, startProxy } from '../support/pds.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

const DAY = 86_400_000

describe.skipIf(lacking('the reference PDS', hasPds))('blobs on the reference PDS', () => {
  let network
  beforeAll(async () => void (network = await startPds()))
  afterAll(() => network.stop())

  /** An account with a post for each picture, pulled without its blobs through a proxy. */
  async function pulled(images, meddle) {
    const box = sandbox({ ATP_PASSWORD: PASSWORD })
    box.clock.advance(Date.now() - box.clock())
    const account = await network.createAccount()
    const upload = ({ bytes }) => account.call('repo.uploadBlob', bytes, 'image/jpeg')
    for (const image of images) await upload(image)
    await account.fill(postsWith(images))
    const proxy = await startProxy(network.pds, meddle)
    const servers = ['--plc', network.plc, '--pds', proxy.url]
    await box.ok('pull', account.did, ...servers)
    const serves = ({ cid, bytes }) =>
      account.call(`sync.getBlob?did=${account.did}&cid=${cid}`).then(
        (served) => served.equals(bytes),
        () => false,
      )
    const holds = async ({ cid, bytes }) => (await box.cli('blob', 'get', cid)).bytes.equals(bytes)
    const lose = ({ cid }) => rmSync(join(network.folder, 'blobs', account.did, cid))
    return { box, account, proxy, servers, push: ['push', '--yes', ...servers], upload, serves, holds, lose }
  }

  test('an account is backed up with its media, and later only what is new is fetched', async () => {
    const images = await pictures(20)
    const { box, account, proxy, servers, upload, holds } = await pulled(images)
    expect(await box.json('pull', '--blobs', ...servers)).toMatchObject({ blobs: { transferred: 20 } })
    const large = await picture(99, 900_000)
    await upload(large)
    await account.put(postKey(99), postWith(large.ref, images[0].ref))
    expect(await box.json('pull', '--blobs', ...servers)).toMatchObject({
      created: 1,
      blobs: { transferred: 1 },
    })
    expect(proxy.count('getBlob')).toBe(21)
    for (const image of [...images, large]) expect(await holds(image)).toBe(true)
    expect(await box.json('info')).toMatchObject({ proven: true, blobsHeld: 21, blobsMissing: 0 })
  })

  test('a deactivated account is backed up by its owner', async () => {
    const { box, account, servers } = await pulled(await pictures(3))
    await account.call('server.deactivateAccount', {})
    expect(await box.json('pull', '--blobs', ...servers)).toMatchObject({ blobs: { transferred: 3 } })
  })

  test('delete, push, undo, push: the server serves the same bytes again, however late', async () => {
    const [image] = await pictures(1)
    const { box, proxy, push, serves } = await pulled([image])
    await box.ok('delete', postKey(0))
    expect(await box.json(...push, '--dry-run')).toMatchObject({
      droppedBlobs: [image.cid],
      savedBlobs: [image.cid],
    })
    expect(proxy.count('getBlob')).toBe(0)
    await box.ok(...push)
    await expect.poll(() => serves(image)).toBe(false)
    expect(await box.fails(3, 'show')).toContain('show the edits that it sent')
    await box.ok('undo')
    box.clock.advance(40 * DAY)
    await box.ok(...push)
    expect(await serves(image)).toBe(true)
  })

  test('a saved blob expires with its edit, and none is saved once history is gone', async () => {
    const [first, second] = await pictures(2)
    const { box, proxy, push, holds } = await pulled([first, second])
    await box.ok('delete', postKey(1))
    await box.ok('compact', '--yes')
    await box.ok('delete', postKey(0))
    box.clock.advance(10 * DAY)
    await box.ok(...push)
    expect(proxy.count('getBlob')).toBe(1)
    box.clock.advance(20 * DAY - 1)
    expect(await holds(first)).toBe(true)
    box.clock.advance(1)
    expect(await box.ok('kv', 'scan', '__repobase__/blobs/')).toBe('')
  })

  test('a saved blob outlasts history while a draft names it', async () => {
    const [image] = await pictures(1)
    const { box, push, serves } = await pulled([image])
    const draft = [postKey(1), JSON.stringify(postWith(image.ref))]
    await box.ok('put', ...draft, '--ttl', '90d')
    await box.ok('delete', postKey(0))
    await box.ok(...push)
    box.clock.advance(40 * DAY)
    expect(await box.json('blobs', '--missing')).toEqual([])
    await box.ok('put', ...draft)
    await box.ok(...push)
    expect(await serves(image)).toBe(true)
  })

  test('a blob is saved when another writer leaves ours as its last reference during the push', async () => {
    const [shared] = await pictures(1)
    const { box, account, push, holds } = await pulled([shared], async ({ method, number }) => {
      if (method === 'applyWrites' && number === 1) await account.put(postKey(1), postWith())
    })
    await account.put(postKey(1), postWith(shared.ref))
    await box.ok('delete', postKey(0))
    expect(await box.json(...push, '--dry-run')).toMatchObject({ savedBlobs: [] })
    await box.ok(...push)
    expect(await holds(shared)).toBe(true)
  })

  test('a failed save stops the push, unless the server has lost the blob or saving is off', async () => {
    const [lost, garbled] = await pictures(2)
    const { box, proxy, push, lose, serves } = await pulled(
      [lost, garbled],
      ({ method, response, number }) =>
        method === 'getBlob' && number > 1 ? sendJson(response, {}, 404) : undefined,
    )
    lose(lost)
    await box.ok('delete', postKey(0))
    expect(await box.cli(...push)).toMatchObject({ status: 0, err: expect.stringContaining('already lost') })

    await box.ok('delete', postKey(1))
    expect(await box.fails(5, ...push)).toMatch(
      new RegExp(`could not save.*${garbled.cid}[^]*--no-save-blobs`),
    )
    expect([proxy.count('applyWrites'), await serves(garbled)]).toEqual([1, true])
    await box.ok(...push, '--no-save-blobs')
    expect([proxy.count('applyWrites'), proxy.count('getBlob')]).toEqual([2, 2])
  })

  test('a put blob is published with its post, just before that batch, through a 429 and a lost answer', async () => {
    const [published, unused] = await pictures(2, 900_000)
    const { box, proxy, push, serves } = await pulled([], ({ method, number, response }) => {
      if (method !== 'uploadBlob' || number > 2) return undefined
      return number === 1 ? sendJson(response, {}, 429, { 'retry-after': '0' }) : response.destroy()
    })
    await box.ok('blob', 'put', box.write('unused.jpg', unused.bytes))
    const ref = JSON.parse(await box.ok('blob', 'put', box.write('cat.jpg', published.bytes)))
    const plain = { ...postWith(), embed: undefined }
    const rows = Array.from({ length: 201 }, (_, n) => {
      const [collection, rkey] = postKey(n).split('/')
      return JSON.stringify({ collection, rkey, record: n < 200 ? plain : postWith(ref) })
    })
    await box.ok('import', box.write('posts.ndjson', rows.join('\n')))
    await box.ok(...push)
    const sent = proxy.calls.map(({ method }) => method).filter((method) => /upload|apply/.test(method))
    expect(sent).toEqual(['applyWrites', 'uploadBlob', 'uploadBlob', 'uploadBlob', 'applyWrites'])
    expect(await serves(published)).toBe(true)
  })

  test('the plan names a record whose blob is nowhere, and a refused upload names its record', async () => {
    const { box, push, proxy } = await pulled([])
    const huge = await picture(1, 6e6)
    await box.ok('put', 'com.example.video/a', JSON.stringify({ video: huge.ref }))
    const plan = await box.cli(...push, '--dry-run')
    expect(plan.err).toMatch(
      new RegExp(`neither on the PDS nor in the store.*\\n +com.example.video/a: ${huge.cid}`),
    )
    await box.ok('blob', 'put', box.write('huge', huge.bytes))
    expect(await box.fails(5, ...push.slice(0, -1), network.pds)).toMatch(
      /com.example.video\/a[^]*(413|too large)/,
    )
    expect(proxy.count('applyWrites')).toBe(0)
  })

  test('a damaged copy is never uploaded, and does not pass for a saved one', async () => {
    const [posted, unposted] = await pictures(2)
    const { box, servers, push, holds } = await pulled([posted])
    const spoil = ({ cid }) =>
      box.ok('kv', 'put', `__repobase__/blobs/parts/${cid}/000000`, 'other', '--force')
    await box.ok('pull', '--blobs', ...servers)
    await spoil(posted)
    await box.ok('delete', postKey(0))
    await box.ok(...push)
    expect(await holds(posted)).toBe(true)

    await box.ok('blob', 'put', box.write('cat.jpg', unposted.bytes))
    await spoil(unposted)
    await box.ok('put', postKey(1), JSON.stringify(postWith(unposted.ref)))
    expect(await box.fails(5, ...push.slice(0, -1), network.pds)).toMatch(/could not upload.*do not match/)
  })

  test('an account moves to a second PDS with its blobs', async () => {
    const images = await pictures(5)
    const { box, account, servers } = await pulled(images)
    await box.ok('pull', '--blobs', ...servers)
    await box.ok('kv', 'delete', `__repobase__/blobs/held/${images[4].cid}`, '--force')
    await box.ok('export', box.path('repo.car'))

    const second = await startPds(network.plc)
    onTestFinished(second.stop)
    const moved = await second.adopt(account)
    await moved.call('repo.importRepo', box.read('repo.car'), 'application/vnd.ipld.car')
    const missing = async () => (await moved.call('repo.listMissingBlobs')).blobs.length
    expect(await missing()).toBe(5)

    const push = ['push', '--blobs', '--plc', network.plc, '--pds', second.pds]
    await box.cli(...push, '--dry-run')
    expect(await missing()).toBe(5)
    expect(await box.fails(1, ...push)).toMatch(new RegExp(`${images[4].cid}.*${postKey(4)}`))
    expect(await missing()).toBe(1)
    await box.ok('blob', 'put', box.write('found.jpg', images[4].bytes))
    const stale = ['--db', box.path('stale.db')]
    await box.ok('init', '--did', account.did, ...stale)
    await box.ok('blob', 'put', box.path('found.jpg'), ...stale)
    expect(await box.fails(1, ...push, ...stale)).toContain('no record here names it')
    expect(await box.json(...push)).toMatchObject({ blobs: { transferred: 1, failed: [] } })
    expect(await missing()).toBe(0)
    for (const { cid, bytes } of images) {
      expect(await moved.call(`sync.getBlob?did=${account.did}&cid=${cid}`)).toEqual(bytes)
    }
  })

  test('a blob that the server names but lacks is uploaded for an edit that needs it', async () => {
    const [image] = await pictures(1)
    const { box, account, push, serves } = await pulled([])
    await box.ok('put', postKey(0), JSON.stringify(postWith(image.ref)))
    await box.ok('export', box.path('repo.car'), '--signing-key', box.write('key', '5a'.repeat(32)))
    await account.call('repo.importRepo', box.read('repo.car'), 'application/vnd.ipld.car')
    await account.put(postKey(5), { ...postWith(), embed: undefined })
    await box.ok('blob', 'put', box.write('cat.jpg', image.bytes))
    await box.ok('put', postKey(1), JSON.stringify({ ...postWith(image.ref), text: 'Again' }))
    await box.ok(...push)
    expect(await serves(image)).toBe(true)
  })
})
