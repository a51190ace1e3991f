import { describe, expect, test } from 'vitest'
import { carOf } from '../support/cars.js'
import { A, B, C, D, LIKE, POST, POSTS, urlOf, withPosts } from '../support/posts.js'
import { seeded } from '../support/random.js'

const PLAIN = { columns: 80, env: { NO_COLOR: '1' } }

describe('diff with no argument', () => {
  test('shows the pending edits against the upstream, field by field', async () => {
    const box = await withPosts()
    await box.ok('diff', '--exit-code')
    await box.ok('patch', POST, A, '{"text":"first"}')
    await box.ok('patch', POST, A, '{"text":"second","langs":null,"tags":["x"]}')
    await box.ok('delete', POST, D)
    await box.ok('put', 'com.example.note', 'scratch', '{}', '--ttl', '1h')

    const rows = await box.json('diff')
    expect(rows).toEqual(await box.json('diff', box.car).then((all) => all.slice(0, 2)))
    expect(rows[0].changes).toEqual([
      { path: 'text', old: 'Crème brûlée', new: 'second' },
      { path: 'langs', old: ['fr'] },
      { path: 'tags', new: ['x'] },
    ])
    expect(await box.json('diff', '--stat')).toMatchObject([{ collection: POST, update: 1, delete: 1 }])
    expect((await box.cli('diff', '--exit-code')).status).toBe(1)
    expect(await box.ok('diff', PLAIN)).toContain(`- ${POST}/${D}  Fresh\n`)
  })

  test('shows the CID of what compact has dropped', async () => {
    const box = await withPosts()
    const cids = await box.cids()
    await box.ok('patch', POST, A, '{"text":"new"}')
    await box.ok('delete', POST, D)
    await box.ok('compact', '--yes')
    expect(await box.json('diff')).toMatchObject([
      { action: 'update', oldCid: cids[`${POST}/${A}`], changes: null },
      { action: 'delete', oldCid: cids[`${POST}/${D}`], changes: null },
    ])
    const shown = await box.ok('diff', PLAIN)
    for (const text of [cids[`${POST}/${A}`], cids[`${POST}/${D}`], '+ text: "new"']) {
      expect(shown).toContain(text)
    }
  })
})

test('status, tombstones and questions show what a record said', async () => {
  const box = await withPosts()
  const asked = { ...PLAIN, answer: () => 'n' }
  expect((await box.cli('delete', POST, '--since', '2024', asked)).out).toContain('Fresh')
  expect(await box.cli('delete', POST, '--since', '2024', '--json', asked)).toMatchObject({
    out: '',
    err: expect.stringContaining('Fresh'),
  })
  await box.ok('delete', POST, D)
  for (const command of ['status', 'tombstones']) expect(await box.ok(command, PLAIN)).toContain('Fresh')
})

describe('show', () => {
  test.for([1, 2, 3])('gives what each change set did, whatever came after (seed %i)', async (seed) => {
    const random = seeded(seed)
    const box = await withPosts()
    const empty = box.write('empty.car', await carOf({}))
    const expected = [await box.json('diff', empty, box.car)]
    for (let step = 0; step < 15; step++) {
      const rkey = random.pick([A, B, C, D, '3kaaaaaaaaaae'])
      const record = JSON.stringify({ text: random.pick(['x', 'y']), createdAt: '2024-01-01T00:00:00Z' })
      const write = random.pick([
        ['put', POST, rkey, record],
        ['delete', POST, rkey],
        ['restore', POST, rkey],
      ])
      await box.ok('export', box.path('before.ndjson'), '--force')
      await box.cli(...write)
      const isLogged = (await box.json('log')).length > expected.length
      if (isLogged) expected.push(await box.json('diff', box.path('before.ndjson')))
    }
    expect(expected.length).toBeGreaterThan(8)
    for (const [index, rows] of expected.entries()) {
      expect(await box.json('show', `${index + 1}`)).toEqual(rows)
    }
    expect(await box.json('show')).toEqual(expected.at(-1))
  })

  test('says what history does not have', async () => {
    const box = await withPosts()
    await box.fails(3, 'show', '2')
    await box.fails(2, 'show', 'last')
    await box.ok('undo', '--yes')
    for (const id of ['1', '2']) {
      expect(await box.fails(3, 'show', id)).toMatch(/only the counts.*import into an empty repo/)
    }
  })
})

test('undo takes back an earlier edit, unless a later one touched its records', async () => {
  const box = await withPosts()
  await box.ok('patch', POST, A, '{"text":"one"}')
  await box.ok('delete', POST, B)
  await box.ok('patch', POST, A, '{"text":"two"}')
  await box.fails(4, 'undo', '2')
  await box.fails(3, 'undo', '9')
  expect(await box.json('undo', '3', '--dry-run')).toMatchObject({ created: 1, changes: [{ rkey: B }] })
  expect(await box.json('undo', '3')).toMatchObject({ id: 3, created: 1 })
  expect(await box.json('status')).toMatchObject([{ rkey: A }])
})

describe('restore', () => {
  test('of a collection tests the version that would come back, and skips live records', async () => {
    const box = await withPosts()
    await box.ok('patch', POST, '{"text":"edited"}', '--until', '2023', '--yes')
    await box.ok('delete', POST, A, C, D)
    expect(await box.fails(2, 'restore', POST, '--all')).toContain('--yes')
    await box.ok('restore', POST, '--grep', 'crème', '-i', '--yes')
    expect(await box.posts()).toBe('bc')
    expect((await box.cli('restore', POST, '--all', '--yes')).err).toContain('Left 1 live record alone')
    expect(await box.posts('--grep', 'edited')).toBe('ab')
    await box.ok('undo')
    expect(await box.posts()).toBe('bc')
  })

  test('of several records brings back all or none', async () => {
    const box = await withPosts()
    await box.ok('delete', POST, A, B)
    await box.fails(3, 'restore', POST, A, 'never')
    expect(await box.posts()).toBe('cd')
    expect(await box.json('restore', POST, A, B, C)).toMatchObject([{ rkey: A }, { rkey: B }])
    expect(await box.json('status')).toEqual([])
  })

  test('from a backup gives the exact bytes, and replaces a live record only when told', async () => {
    const box = await withPosts()
    const cids = await box.cids()
    await box.ok('patch', POST, A, '{"text":"edited"}')
    await box.ok('delete', `${POST}/${B}`, `${POST}/${C}`, `${LIKE}/${A}`)
    await box.ok('compact', '--yes')
    expect(await box.fails(3, 'restore', POST, B)).toContain('--source')
    await box.fails(4, 'restore', POST, A, '--source', box.car)
    expect((await box.cli('restore', POST, '--all', '--yes')).err).toContain(
      `no record of ${POST} in history`,
    )
    await box.ok('restore', LIKE, A, '--source', box.car)
    await box.ok('restore', POST, '--since', '2023', '--source', box.car, '--yes')
    expect(await box.posts()).toBe('acd')
    await box.ok('restore', POST, '--all', '--source', box.car, '--yes')
    expect(await box.json('status')).toMatchObject([{ rkey: A }])
    await box.ok('restore', POST, '--all', '--source', box.car, '--overwrite', '--yes')
    expect(await box.cids()).toEqual(cids)
  })

  test('with --overwrite takes the version before the last change', async () => {
    const box = await withPosts()
    for (const text of ['one', 'two']) await box.ok('patch', POST, A, JSON.stringify({ text }))
    await box.ok('restore', POST, A, '--overwrite')
    expect((await box.json('get', POST, A)).text).toBe('one')
  })

  test("refuses another account's backup", async () => {
    const box = await withPosts()
    await box.ok('delete', POST, A)
    const other = box.write('other.car', await carOf(POSTS, { did: 'did:web:other.example' }))
    await box.fails(4, 'restore', POST, '--all', '--source', other, '--yes')
    expect(await box.posts()).toBe('bcd')
  })
})

test('a wider window never shows less of a record', async () => {
  const box = await withPosts()
  await box.ok('patch', POST, A, JSON.stringify({ text: 'z '.repeat(70) }))
  let most = 0
  for (let columns = 60; columns <= 280; columns++) {
    const table = await box.ok('list', { ...PLAIN, columns })
    const shown = table.match(/z /g).length
    expect(shown, `at ${columns}`).toBeGreaterThanOrEqual(most)
    expect(Math.max(...table.split('\n').map((line) => line.length))).toBeLessThanOrEqual(columns)
    most = shown
  }
  expect(most).toBeGreaterThan(68)
})

test('a web address is never cut, even where the table must give way', async () => {
  const box = await withPosts()
  expect(await box.ok('list', POST, '--fields', '@url,text', '--limit', '1', PLAIN)).toBe(
    `${urlOf(A)}\ntext: Crème brûlée\n\n`,
  )
})
