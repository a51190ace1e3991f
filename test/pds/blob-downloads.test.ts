// A pull of blobs from a server that misbehaves.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'
import { listBlobs, openKv, pull, RepoBase } from '../../src/index.js'
import { picture, pictures, postKey, postsWith } from '../support/blobs.js'
import { carOf, DID, note, NOTE } from '../support/cars.js'
import { hostAccount, sendJson } from '../support/http.js'
import { BIN } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

/** `answer` may take over a call for a blob, by returning something. */
async function hosting(images, answer = () => undefined, records = postsWith(images)) {
  const car = await carOf(records)
  const asked = []
  const server = await hostAccount(DID, async (method, request, response) => {
    if (method === 'sync.getRepo') return response.end(car)
    if (method !== 'sync.getBlob') return sendJson(response, {}, 404)
    const index = images.findIndex(({ cid }) => request.url.includes(cid))
    asked.push(index)
    const attempt = asked.filter((each) => each === index).length
    if ((await answer({ index, attempt, response })) === undefined) response.end(images[index].bytes)
  })
  onTestFinished(server.close)

  const box = sandbox()
  const waits = []
  const servers = { plc: server.url, pds: server.url }
  const command = ['pull', DID, '--blobs', '--plc', server.url, '--pds', server.url]
  async function pullBlobs(options) {
    const kv = await openKv(box.db)
    const repo = new RepoBase(kv)
    const sleep = async (time) => void waits.push(time)
    try {
      const { blobs } = await pull(repo, { account: DID, blobs: true, ...servers, sleep, ...options })
      return { ...blobs, held: (await listBlobs(repo)).map(({ held }) => held) }
    } finally {
      await kv.close()
    }
  }
  return { box, asked, waits, command, pullBlobs }
}

test('a blob that is lost, cut, wrong or endless is named, the rest go on, and the next run mends', async () => {
  const images = await pictures(6)
  let isMended = false
  let endless = 0
  const { box, asked, pullBlobs } = await hosting(images, ({ index, response }) => {
    if (isMended) return undefined
    const pour = () =>
      response.write(Buffer.alloc(65_536), (error) => error || ((endless += 65_536), setImmediate(pour)))
    return [
      () => sendJson(response, { error: 'InvalidRequest', message: 'Blob not found' }, 400),
      () => response.writeHead(200, { 'content-length': 2000 }).write('start', () => response.destroy()),
      () => response.end(images[2].bytes.subarray(0, 1000)),
      () => response.end(Buffer.alloc(2000)),
      pour,
    ][index]?.()
  })
  const { transferred, failed, held } = await pullBlobs()
  expect([transferred, held]).toEqual([1, [false, false, false, false, false, true]])
  expect(failed.map(({ records }) => records)).toEqual([0, 1, 2, 3, 4].map((index) => [postKey(index)]))
  expect(failed.map(({ reason }) => reason).join('\n')).toMatch(
    /not have it\n.+\n.*not match.*\n.*not match.*\n.*limit of 2,000 bytes$/,
  )
  expect(endless).toBeLessThan(50e6)
  await box.ok('verify')

  isMended = true
  asked.length = 0
  expect(await pullBlobs()).toMatchObject({ transferred: 5, failed: [] })
  expect(asked.sort()).toEqual([0, 1, 2, 3, 4])
})

test('the CLI names a lost blob with its record, and exits 1', async () => {
  const images = await pictures(2)
  const { box, command } = await hosting(images, ({ index, response }) =>
    index === 0 ? sendJson(response, { error: 'BlobNotFound' }, 400) : undefined,
  )
  expect(await box.fails(1, ...command)).toMatch(new RegExp(`${images[0].cid}.*${postKey(0)}.*not have it`))
  expect(await box.json('info')).toMatchObject({ records: 2, blobsHeld: 1, blobsMissing: 1 })
})

test('a dry run fetches no blob, and a legacy reference is fetched like any other', async () => {
  const image = await picture(1)
  const records = { [`${NOTE}/old`]: note('', { image: { cid: image.cid, mimeType: 'image/jpeg' } }) }
  const { box, asked, command } = await hosting([image], undefined, records)
  await box.ok(...command, '--dry-run')
  expect(asked).toEqual([])
  expect(await box.json(...command)).toMatchObject({ blobs: { transferred: 1, failed: [] } })
})

test('several are fetched at once, while the store takes other writes', async () => {
  let openGate
  const gate = new Promise((resolve) => (openGate = resolve))
  const { box, asked, pullBlobs } = await hosting(await pictures(8), async ({ response }) => {
    response.flushHeaders()
    if (asked.length === 8) openGate(box.ok('put', NOTE, 'meanwhile', '{}'))
    await gate
  })
  expect(await pullBlobs()).toMatchObject({ transferred: 8 })
  await box.ok('get', NOTE, 'meanwhile')
})

test('a 429 is waited out, and a limit that the server states is kept', async () => {
  let refusals = 0
  let window = { number: 0, left: 20 }
  const { waits, pullBlobs } = await hosting(await pictures(70), ({ index, attempt, response }) => {
    if (waits.length > window.number) window = { number: waits.length, left: 20 }
    const isRefused = window.left === 0
    if (isRefused) refusals++
    if (isRefused || (index === 69 && attempt === 1)) {
      return sendJson(response, {}, 429, { 'retry-after': '7' })
    }
    response.setHeader('ratelimit-remaining', --window.left)
    response.setHeader('ratelimit-reset', Math.floor(Date.now() / 1000) + 100)
  })
  expect(await pullBlobs()).toMatchObject({ transferred: 70, failed: [] })
  expect(refusals).toBe(0)
  expect(waits.map((time) => time > 90_000 || time)).toEqual([true, true, true, 7000])
})

test('a server that has stopped answering ends the pull, long before every blob is tried', async () => {
  const { asked, pullBlobs } = await hosting(await pictures(100), ({ response }) =>
    sendJson(response, {}, 503),
  )
  await expect(pullBlobs()).rejects.toMatchObject({ code: 'network' })
  expect(new Set(asked).size).toBeLessThan(50)
})

test.for([
  ['fails with a 500', (response) => sendJson(response, { error: 'InternalServerError' }, 500)],
  ['breaks off', (response) => response.writeHead(200).write('start', () => response.destroy()) || true],
])('a long run of blobs that each %s does not keep the later ones from the backup', async ([, fail]) => {
  const { pullBlobs } = await hosting(await pictures(51), ({ index, response }) =>
    index < 50 ? fail(response) : undefined,
  )
  const { failed, held } = await pullBlobs()
  expect([failed.length, held.at(-1)]).toEqual([50, true])
})

test('a held blob that is damaged is fetched again, and no other', async () => {
  const images = await pictures(3)
  const { box, asked, command } = await hosting(images)
  await box.ok(...command)
  await box.ok('kv', 'put', `__repobase__/blobs/parts/${images[1].cid}/000000`, 'other', '--force')
  expect(await box.json(...command)).toMatchObject({ blobs: { transferred: 1, failed: [] } })
  expect(asked.slice(3)).toEqual([1])
  await box.ok('verify')
})

test('a kill in the middle of a download leaves the blobs that were whole', async () => {
  const images = await pictures(2, 3e6)
  const { box, asked, command } = await hosting(images, async ({ index, attempt, response }) => {
    if (index === 0 || attempt > 1) return undefined
    response.write(images[1].bytes.subarray(0, 2e6))
    await expect
      .poll(async () => (await box.cli('blob', 'get', images[0].cid)).status, { timeout: 60_000 })
      .toBe(0)
    return pulling.child.kill('SIGKILL')
  })
  const pulling = box.start(command)
  expect((await pulling.done).signal).toBe('SIGKILL')
  expect(await box.json('blobs', '--missing')).toMatchObject([{ cid: images[1].cid }])
  await box.ok(...command)
  expect(asked.sort()).toEqual([0, 1, 1])
  await box.ok('verify')
})

test.for([
  ['the temporary file', 3e6],
  ['the store', 1e6],
])('a disk that is too full for %s leaves no part of a blob', async ([, size]) => {
  const { box, command } = await hosting(await pictures(1, size))
  const limited = spawn(
    'bash',
    ['-c', 'trap "" XFSZ; ulimit -f 700; exec "$@"', '-', process.execPath, BIN, ...command],
    {
      env: box.env,
    },
  )
  expect((await once(limited, 'close'))[0]).toBe(5)
  expect(await box.json('info')).toMatchObject({ records: 1, blobsHeld: 0 })
  expect(await box.ok('kv', 'scan', '__repobase__/blobs/')).toBe('')
  expect(await box.json(...command)).toMatchObject({ blobs: { transferred: 1 } })
})
