import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { exportBlobs, importBlobs, listBlobs, putBlob, readBlob, scanKeys } from '../../src/index.js'
import { picture, pictures, POST, postKey, postsWith, postWith } from '../support/blobs.js'
import { carOf, note, NOTE, rev } from '../support/cars.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { collect, memoryRepo, sandbox, tempFolder } from '../support/sandbox.js'

const MiB = 2 ** 20
const noPostgres = lacking('PostgreSQL', initdb)
let postgres
beforeAll(async () => void (postgres = noPostgres ? undefined : await startPostgres()))
afterAll(() => postgres?.stop())

const put = (box, { bytes }, ...args) => box.ok('blob', 'put', box.write('upload', bytes), ...args)
const holds = async (box, { cid, bytes }, ...args) =>
  (await box.cli('blob', 'get', cid, ...args)).bytes.equals(bytes)
const statuses = (rows) => rows.map(({ status, cid }) => [status, cid]).sort()
const spoil = (box, { cid }, part = '000000') =>
  box.ok('kv', 'put', `__repobase__/blobs/parts/${cid}/${part}`, 'other bytes', '--force')

/** A repo with a post for each picture, and the pictures. */
async function stocked(images, box = sandbox()) {
  await box.ok('import', box.write('a.car', await carOf(postsWith(images))))
  for (const image of images) await put(box, image)
  return box
}

describe.for(['sqlite', 'postgres'])('in %s', (driver) => {
  const it = test.skipIf(driver === 'postgres' && noPostgres)
  const open = async () =>
    sandbox(driver === 'postgres' ? { REPOBASE_DB: await postgres.createDatabase() } : {})

  it('a blob of any size comes back as it went in, under the reference that a PDS would give', async () => {
    const box = await open()
    for (const size of [4, MiB - 1, MiB, MiB + 1, 5 * MiB + 7]) {
      const image = await picture(size, size)
      expect(JSON.parse(await put(box, image))).toEqual(image.ref)
      expect(await holds(box, image)).toBe(true)
    }
    expect(await box.fails(3, 'blob', 'get', (await picture(0)).cid)).toContain('pull --blobs')
  })

  it('blobs and info tell held from missing, also for a legacy reference', async () => {
    const box = await open()
    const [a, b, old] = await pictures(3)
    const legacy = note('', { image: { cid: old.cid, mimeType: 'image/jpeg' } })
    await box.ok('import', box.write('a.car', await carOf({ ...postsWith([a, b]), [`${NOTE}/old`]: legacy })))
    for (const image of [a, old]) await put(box, image)
    expect((await box.json('blobs')).map(({ held }) => held)).toEqual([true, false, true])
    expect(await box.json('blobs', '--missing')).toMatchObject([{ cid: b.cid, records: [postKey(1)] }])
    expect(await box.json('info')).toMatchObject({ blobsHeld: 2, blobsMissing: 1, proven: true })
  })

  it('damage is found by verify, is never handed out whole, and is mended by a put', async () => {
    const image = await picture(1, 2 * MiB + 5)
    const box = await stocked([image], await open())
    await box.ok('verify')
    await spoil(box, image, '000001')
    const verdict = await box.cli('verify', '--json')
    expect([verdict.status, JSON.parse(verdict.out).problems]).toMatchObject([
      1,
      [{ kind: 'blob', place: image.cid }],
    ])
    const got = await box.cli('blob', 'get', image.cid)
    expect([got.status, got.err]).toEqual([2, expect.stringContaining('do not match')])
    expect((await box.cli('blob', 'export', box.path('out'))).status).toBe(1)
    expect(readdirSync(box.path('out'))).toEqual([])
    await put(box, image)
    await box.ok('verify')
  })

  it.for(['import', 'merge'])(
    '%s of a store brings the blobs that records name, but no damaged one',
    async (verb) => {
      const [sound, damaged, unnamed] = await pictures(3, MiB + 1)
      const source = await stocked([sound, damaged])
      await put(source, unnamed)
      await spoil(source, damaged)
      const box = await open()
      const { status, err } = await box.cli(verb, source.db)
      expect([status, err]).toEqual([0, expect.stringContaining(`${damaged.cid} is damaged`)])
      expect(await holds(box, sound)).toBe(true)
      for (const { cid } of [damaged, unnamed]) await box.fails(3, 'blob', 'get', cid)
      await box.ok('verify')
    },
  )

  it.for([[postKey(0)], [postKey(0), postKey(1)], [POST, '--all', '--yes']])(
    'restore %# from a store brings the blobs of what comes back, and no others',
    async (words) => {
      const images = await pictures(2)
      const backup = await stocked(images)
      const box = await open()
      await box.ok('import', backup.path('a.car'))
      await box.ok('delete', postKey(0))
      await box.ok('restore', ...words, '--source', backup.db, '--dry-run')
      expect(await holds(box, images[0])).toBe(false)
      await box.ok('restore', ...words, '--source', backup.db)
      expect([await holds(box, images[0]), await holds(box, images[1])]).toEqual([true, false])
    },
  )

  it('compact drops the blobs that no record names, and nothing before that does', async () => {
    const [kept, deleted] = await pictures(2, MiB + 1)
    const box = await stocked([kept, deleted], await open())
    await box.ok('delete', postKey(1))
    expect(await box.json('compact', '--dry-run')).toMatchObject({ blobs: 1 })
    expect(await holds(box, deleted)).toBe(true)
    expect(await box.json('compact', '--yes')).toMatchObject({ blobs: 1 })
    await box.fails(3, 'blob', 'get', deleted.cid)
    expect(await box.ok('kv', 'scan', `__repobase__/blobs/parts/${deleted.cid}`)).toBe('')
    expect(await holds(box, kept)).toBe(true)
    if (driver === 'postgres') return
    const files = Buffer.concat(
      readdirSync(box.folder)
        .filter((name) => name.includes('.db'))
        .map(box.read),
    )
    const isInFile = ({ bytes }) =>
      [100, 500_000, MiB - 40].some((at) => files.includes(bytes.subarray(at, at + 32)))
    expect([kept, deleted].map(isInFile)).toEqual([true, false])
  })
})

test('compact keeps every blob while a gap is open, as the lost record may name it', async () => {
  const [image] = await pictures(1)
  const box = sandbox()
  const cut = await carOf(postsWith([image]), { alter: (blocks) => blocks.slice(0, -1) })
  await box.ok('import', box.write('cut.car', cut), '--salvage')
  await put(box, image)
  const { out, err } = await box.cli('compact', '--yes', '--json')
  expect(JSON.parse(out)).toMatchObject({ blobs: 0, keptBlobs: 1 })
  expect(err).toMatch(/still holds 1 unused blob.*gaps/)
  expect(await holds(box, image)).toBe(true)
})

test.for([60, 80, 100, 200])('the table of blobs has whole CIDs at %i columns', async (columns) => {
  const [image] = await pictures(1)
  const box = await stocked([image])
  const { out } = await box.cli('blobs', { columns, env: { NO_COLOR: '1' } })
  expect(out).toContain(image.cid)
  expect(out).toContain(rev(0))
})

test('no other command sees the blobs', async () => {
  const images = await pictures(2)
  const box = await stocked([])
  await box.ok('undo', '--yes')
  await box.ok('import', box.write('b.car', await carOf(postsWith(images))))
  const commands = [
    ['log'],
    ['status'],
    ['list'],
    ['namespaces'],
    ['kv', 'scan'],
    ['export', '-', '--as', 'statebase'],
  ]
  const look = () => Promise.all(commands.map((command) => box.ok(...command)))
  const before = await look()
  for (const image of images) await put(box, image)
  expect(await look()).toEqual(before)
  await box.ok('undo', '--yes')
  expect(await box.json('info')).toMatchObject({ records: 0, blobsHeld: 0 })
})

test('a scan through a server passes over the blobs without fetching them', async () => {
  const repo = await memoryRepo()
  for (const key of ['A', 'z']) await repo.kv.put(key, '')
  await putBlob(repo, (await picture(1, 20 * MiB)).bytes)
  let fetched = 0
  const server = {
    async *pages(range) {
      for await (const page of repo.kv.pages(range)) {
        fetched += page.length
        yield page
      }
    },
  }
  expect((await collect(scanKeys(server))).map(({ key }) => key)).toEqual(['A', 'z'])
  expect(fetched).toBeLessThan(10)
})

test('blob put takes standard input and a type, and refuses mistakes before it makes a store', async () => {
  const box = sandbox()
  await box.fails(2, 'blob', 'put', box.path('absent'))
  await box.fails(2, 'blob', 'put', box.folder)
  await box.fails(2, 'blob', 'put', box.write('empty', ''))
  await box.fails(2, 'blob', 'put', box.write('text', 'a'), '--type', 'png')
  expect(existsSync(box.db)).toBe(false)
  const typeOf = async (...args) =>
    JSON.parse(await box.ok('blob', 'put', '-', ...args, { stdin: 'WEBVTT' })).mimeType
  expect(await typeOf('--type', 'Text/Plain')).toBe('text/plain')
  expect(JSON.parse(await box.ok('blob', 'put', box.path('text'))).mimeType).toBe('application/octet-stream')
  expect(await box.fails(2, 'blob', 'get', (await picture(0)).cid, { columns: 80 })).toContain('redirect')
})

describe('a folder', () => {
  test('as goat writes it is checked, and each file that is cut, wrong or missing is named', async () => {
    const images = await pictures(4)
    const [whole, cut, wrong, absent] = images
    const box = sandbox()
    await box.ok('import', box.write('a.car', await carOf(postsWith(images))))
    box.write(`goat/${whole.cid}`, whole.bytes)
    box.write(`goat/${cut.cid}`, cut.bytes.subarray(0, 700))
    box.write(`goat/${wrong.cid}`, Buffer.alloc(2000))

    for (const flags of [['--dry-run'], []]) {
      await box.fails(3, 'blob', 'get', whole.cid)
      const { status, out } = await box.cli('blob', 'import', box.path('goat'), '--json', ...flags)
      const rows = Object.fromEntries(JSON.parse(out).map((row) => [row.cid, row]))
      expect([status, rows]).toMatchObject([
        1,
        {
          [whole.cid]: { status: 'stored' },
          [cut.cid]: {
            status: 'damaged',
            records: [postKey(1)],
            reason: 'it is cut short, at 700 of 2,000 bytes',
          },
          [wrong.cid]: { status: 'damaged', reason: 'its bytes do not match its CID' },
          [absent.cid]: { status: 'missing', records: [postKey(3)] },
        },
      ])
    }
    expect(await box.json('info')).toMatchObject({ blobsHeld: 1, blobsMissing: 3 })
    const { out } = await box.cli('blob', 'import', box.path('goat'), { columns: 100 })
    expect(out).toMatch(/cut short[^]*1 already held, 2 damaged, 1 missing\.\n$/)
  })

  test('is written by CID, and a second export mends what is cut', async () => {
    const [a, b] = await pictures(2)
    const box = await stocked([a, b])
    await box.ok('blob', 'export', box.path('out'))
    box.write(`out/${b.cid}`, 'cut')
    const rows = await box.json('blob', 'export', box.path('out'))
    expect(statuses(rows)).toEqual([
      ['present', a.cid],
      ['written', b.cid],
    ])
    expect(readdirSync(box.path('out')).sort()).toEqual([a.cid, b.cid].sort())
    expect(box.read(`out/${b.cid}`)).toEqual(b.bytes)
    await box.fails(2, 'blob', 'export', box.path('a.car'))
    await box.fails(2, 'blob', 'export', box.path('out'), '--db', box.path('a.car'))
  })

  test('of readable names keeps them inside it, replaces nothing, and is imported by hash', async () => {
    const [a, b, odd] = await pictures(3)
    const box = await stocked([])
    await box.ok('put', postKey(0), JSON.stringify(postWith(a.ref, b.ref)))
    const climber = { ...odd.ref, mimeType: 'image/../../x' }
    await box.ok('put', NOTE, '..\\..\\up', JSON.stringify({ climber, createdAt: '../..' }), '--no-validate')
    for (const image of [a, b, odd]) await put(box, image)
    const stem = `2024-01-31_${rev(0)}`
    mkdirSync(box.path('out'))
    symlinkSync(box.write('precious', 'mine'), box.path(`out/${stem}.jpg`))

    for (let times = 0; times < 2; times++) await box.ok('blob', 'export', box.path('out'), '--names')
    expect(readdirSync(box.path('out')).sort()).toEqual([
      `${stem}-2.jpg`,
      `${stem}-3.jpg`,
      `${stem}.jpg`,
      'undated_______up.jpg',
    ])
    expect(box.read('precious').toString()).toBe('mine')

    const other = ['--db', box.path('other.db')]
    await box.ok('export', box.path('records.ndjson'))
    await box.ok('import', box.path('records.ndjson'), ...other)
    const rows = await box.json('blob', 'import', box.path('out'), ...other)
    expect(rows.map(({ status }) => status)).toEqual(['stored', 'stored', 'unused', 'stored'])
    for (const image of [a, b, odd]) expect(await holds(box, image, ...other)).toBe(true)
  })
})

test('the library stores, reads, exports and imports blobs', async () => {
  const [repo, other] = [await memoryRepo(), await memoryRepo()]
  const image = await picture(1, MiB + 9)
  const ref = await putBlob(repo, image.bytes)
  for (const each of [repo, other]) await each.putRecord(POST, rev(0), postWith(ref))
  const folder = tempFolder()
  expect(statuses(await exportBlobs(repo, folder))).toEqual([['written', image.cid]])
  expect(await listBlobs(other, { missing: true })).toHaveLength(1)
  expect(statuses(await importBlobs(other, folder))).toEqual([['stored', image.cid]])
  const chunks = []
  await readBlob(other, image.cid, (chunk) => void chunks.push(chunk))
  expect(Buffer.concat(chunks).equals(image.bytes)).toBe(true)
})
