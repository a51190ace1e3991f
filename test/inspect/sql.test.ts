import Database from 'better-sqlite3'
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { describe, expect, onTestFinished, test } from 'vitest'
import { cidOf, encodeRecord, exportSource, sql, SqlQuery } from '../../src/index.js'
import { needsOf } from '../../src/inspect/sql/needs.js'
import { carOf, DID, note, NOTE, notes } from '../support/cars.js'
import { initdb, startPostgres } from '../support/postgres.js'
import { lacking } from '../support/programs.js'
import { seeded } from '../support/random.js'
import { collect, memoryRepo, sandbox, tempFolder } from '../support/sandbox.js'

const ODD = Buffer.from('a1616e1b7fffffffffffffff', 'hex')
const DATED = note('one', { createdAt: '2024-01-31T23:30:00-09:00' })
const ROWS = [
  { collection: NOTE, rkey: '3kpwbj5auc225', record: note('two') },
  { collection: NOTE, rkey: 'dated', record: DATED },
  { collection: NOTE, rkey: 'gone', record: note('three') },
  { collection: NOTE, rkey: 'odd', raw: ODD.toString('base64') },
]

async function filled(settings) {
  const box = sandbox(settings)
  await box.ok('import', '-', { stdin: ROWS.map((row) => JSON.stringify({ ...row, did: DID })).join('\n') })
  box.clock.advance(1000)
  await box.ok('delete', NOTE, 'gone')
  return box
}

const row = (rkey, bytes, created_at, record) => {
  return {
    did: DID,
    collection: NOTE,
    rkey,
    uri: `at://${DID}/${NOTE}/${rkey}`,
    cid: cidOf(bytes),
    created_at,
    record,
  }
}
const RECORDS = [
  row('3kpwbj5auc225', encodeRecord(note('two')), '2024-04-12T08:15:00.000Z', note('two')),
  row('dated', encodeRecord(DATED), '2024-02-01T08:30:00.000Z', DATED),
  row('odd', ODD, null, null),
]
const TOMBSTONES = [{ did: DID, collection: NOTE, rkey: 'gone', deleted_at: '2025-01-01T00:00:01.000Z' }]

describe('the tables', () => {
  test('are the same from a store, NDJSON and a CAR', async () => {
    const box = await filled()
    await box.ok('export', box.path('a.ndjson'))
    await box.ok('keygen', box.path('key'))
    await box.ok('export', box.path('a.car'), '--signing-key', box.path('key'))
    for (const name of ['repobase.db', 'a.ndjson', 'a.car']) {
      const all = (table) => box.json('sql', `select * from ${table}`, '--db', box.path(name))
      expect(await all('records'), name).toEqual(RECORDS)
      expect(await all('tombstones'), name).toEqual(name === 'a.car' ? [] : TOMBSTONES)
    }
  })

  test.skipIf(lacking('PostgreSQL', initdb))('and from Postgres', async () => {
    const postgres = await startPostgres()
    onTestFinished(postgres.stop)
    const box = await filled({ REPOBASE_DB: await postgres.createDatabase() })
    expect(await box.json('sql', `select * from records where collection = '${NOTE}'`)).toEqual(RECORDS)
    // The time is the server's.
    const deleted = { ...TOMBSTONES[0], deleted_at: expect.stringMatching(/^20.{21}Z$/) }
    expect(await box.json('sql', 'select * from tombstones')).toEqual([deleted])
  })

  test('date a tombstone as the tombstones command does', async () => {
    const box = await filled()
    await box.ok('export', box.path('a.ndjson'))
    const older = box.write('older.car', await carOf(notes(2)))
    const newer = box.write('newer.car', await carOf(notes(1), { revision: 2 }))
    for (const car of [older, newer]) await box.ok('import', car, '--db', box.path('pulled.db'))
    for (const name of ['repobase.db', 'a.ndjson', 'pulled.db']) {
      const [{ deletedAt }] = await box.json('tombstones', '--db', box.path(name))
      const rows = await box.json('sql', 'select deleted_at from tombstones', '--db', box.path(name))
      expect(rows, name).toEqual([{ deleted_at: deletedAt }])
    }
  })

  test('hold no lapsed scratch, reserved key or other namespace', async () => {
    const box = await filled()
    await box.ok('put', NOTE, 'scratch', '{}', '--ttl', '1m')
    await box.ok('put', NOTE, 'elsewhere', '{}', '-n', 'other')
    await box.ok('kv', 'put', '__meta/a', '{}')
    const rkeys = () => box.ok('sql', 'select rkey from records union all select rkey from tombstones')
    expect(await rkeys()).toBe('3kpwbj5auc225\ndated\nodd\nscratch\ngone\n')
    box.clock.advance(60_000)
    expect(await rkeys()).toBe('3kpwbj5auc225\ndated\nodd\ngone\n')
  })

  test('are what an export to SQLite holds', async () => {
    const box = await filled()
    const target = box.path('tables.SQLITE')
    await box.ok('export', target)
    await box.fails(2, 'export', target)
    expect(await box.json('export', target, '--force')).toEqual({ records: 3, scratch: 0 })
    const db = new Database(target, { readonly: true })
    onTestFinished(() => db.close())
    const records = db.prepare('select * from records').all()
    expect(records.map((row) => ({ ...row, record: JSON.parse(row.record) }))).toEqual(RECORDS)
    expect(db.prepare('select * from tombstones').all()).toEqual(TOMBSTONES)
    expect(readdirSync(box.folder).sort()).toEqual(['repobase.db', 'tables.SQLITE'])
  })

  test('an export takes the place of no store, and of no database that is open', async () => {
    const box = await filled()
    await box.ok('put', NOTE, 'kept', '{}', '--db', box.path('store.sqlite'))
    expect(await box.fails(2, 'export', box.path('store.sqlite'), '--force')).toContain(
      'which no export wrote',
    )
    await box.ok('get', NOTE, 'kept', '--db', box.path('store.sqlite'))
    box.write('open.sqlite-wal', '')
    expect(await box.fails(2, 'export', box.path('open.sqlite'))).toContain('open.sqlite-wal exists')
    await box.ok('export', box.write('text.sqlite', 'some text, where a database might have been'), '--force')
    await box.fails(2, 'export', '-', '--as', 'sqlite')
  })
})

describe('a query', () => {
  test('can only read', async () => {
    const box = await filled()
    const before = box.read('repobase.db')
    const made = box.path('made.db')
    for (const query of [
      'delete from records',
      'delete from records returning rkey',
      'with one as (select 1) insert into records (rkey) select * from one returning rkey',
      'create table more (a)',
      'drop table records',
      'begin',
      `attach '${made}' as made`,
      `vacuum into '${made}'`,
      'pragma table_list',
      '\ufeff; -- a\n/* b */ PrAgMa hard_heap_limit = 1',
      'explain pragma hard_heap_limit = 1',
    ]) {
      expect(await box.fails(2, 'sql', query), query).toContain('can only read')
    }
    expect(await box.fails(2, 'sql', `select 1; attach '${made}' as made`)).toContain('more than one')
    expect(await box.fails(2, 'sql', `select load_extension('${made}')`)).toContain('not authorized')
    expect(await box.ok('sql', '--', '-- how many\nselect count(*) from records; ')).toBe('3\n')
    expect(readdirSync(box.folder)).toEqual(['repobase.db'])
    expect(box.read('repobase.db').equals(before)).toBe(true)
  })

  test("with a mistake gets SQLite's message and the columns", async () => {
    const box = await filled()
    for (const [query, message] of [
      ['select text from records', 'no such column: text'],
      ['selct 1', 'near "selct": syntax error'],
      ["select rkey ->> 'a' from records", 'malformed JSON'],
      ['select :who', '"who"'],
    ]) {
      const printed = await box.fails(2, 'sql', query)
      expect(printed).toContain(message)
      expect(printed).toContain('records(did, collection, rkey, uri, cid, created_at, record)')
    }
  })

  test('is told of a collection that no record has', async () => {
    const box = await filled()
    const { out, err } = await box.cli('sql', "select count(*) from records where collection = 'note'")
    expect([out, err]).toEqual(['0\n', expect.stringContaining(`did you mean ${NOTE}?`)])
  })

  test('for every column leaves the record room on a terminal', async () => {
    const box = await filled()
    expect(await box.ok('sql', 'select * from records', { columns: 160 })).toContain(
      '"2024-01-31T23:30:00-09:00"}',
    )
  })

  test('binds its parameters as text', async () => {
    const box = await filled()
    const query = ['sql', 'select :a a, @b b, uri_did($uri) did, uri_did(1) none']
    const given = ['-p', "a=' or 1=1; --", '-p', 'b=007', '-p', `uri=at://${DID}/a/b`]
    expect(await box.json(...query, ...given)).toEqual([
      { a: "' or 1=1; --", b: '007', did: DID, none: null },
    ])
    await box.fails(2, ...query, ...given, '-p', 'b=8')
    await box.fails(2, ...query, '-p', 'a')
  })

  test('prints every value whole and inert, in each format', async () => {
    const box = await filled()
    const query = `select 1 a, 1234.5678 a, x'00ff' b, 9223372036854775807 big, 1e999 far, null none,
      '=' || char(27, 9) "__proto__", 2 "\x1b"`
    const printed = (format) => box.ok('sql', query, '--format', format)
    const json = String.raw`{"a":1,"a:1":1234.5678,"b":{"$bytes":"AP8"},"big":9223372036854775807,"far":9e999,"none":null,"__proto__":"=\u001b\t","\u001b":2}`
    expect(await printed('ndjson')).toBe(`${json}\n`)
    expect(await printed('json')).toBe(`[\n${json}\n]\n`)
    expect(await printed('tsv')).toBe(
      '1\t1234.5678\t{"$bytes":"AP8"}\t9223372036854775807\t9e999\t\t=\\u001b\\t\t2\n',
    )
    expect(await printed('csv')).toBe(
      `a,a:1,b,big,far,none,__proto__,\\u001b\n1,1234.5678,"{""$bytes"":""AP8""}",9223372036854775807,9e999,,'=\\u001b\\t,2\n`,
    )
    const table = await printed('table')
    expect(table).toMatch(/1234\.5678 │ \{"\$bytes":"AP8"\} │ 9223372036854775807/)
    expect(table).not.toContain('\x1b')
    expect(await box.ok('sql', 'select rkey from records where 0', '--format', 'csv')).toBe('rkey\n')
  })

  test('keeps text that a union puts among records as text', async () => {
    const box = await filled()
    const query = `select record from records where rkey = 'dated' union all values ('{x'), ('{' || char(10) || '}')`
    expect((await box.json('sql', query)).slice(1)).toEqual([{ record: '{x' }, { record: '{\n}' }])
  })

  test('stops at Ctrl-C, although it has no row to give', async () => {
    const box = await filled()
    // A full page of rows shows that the query has started. After it comes none.
    const endless = `with recursive n(i) as (select count(*) from records union all select i + 1 from n)
      select i from n where i < 600`
    const { child, done } = box.start(['sql', endless])
    await Promise.race([once(child.stdout, 'data'), done])
    child.kill('SIGINT')
    expect((await done).signal).toBe('SIGINT')
    expect(readdirSync(box.folder)).toEqual(['repobase.db'])
  })

  test('from the help finds what it says', async () => {
    const box = sandbox()
    const [alice, bob] = ['did:web:alice.example', 'did:web:bob.example']
    const hers = { uri: `at://${alice}/app.bsky.feed.post/a` }
    const facets = [{ features: [{ tag: 'Rain' }] }]
    const records = {
      'app.bsky.feed.like': { a: { subject: hers } },
      'app.bsky.feed.post': {
        a: { text: 'wet', createdAt: '2024-01-01T00:00:00Z', facets, reply: { parent: hers } },
      },
      'app.bsky.graph.follow': { a: { subject: alice }, b: { subject: bob } },
    }
    await box.ok('import', '-', '--from', 'snapshot', { stdin: JSON.stringify(records) })
    const examples = [...(await box.ok('sql', '--help')).matchAll(/repobase sql (?:(-p) (\S+) )?"([^"]+)"/g)]
    const answers = []
    for (const [, ...words] of examples) answers.push(await box.ok('sql', ...words.filter(Boolean)))
    expect(answers).toEqual([
      `${alice}\t1\n`,
      'rain\t1\n',
      '2024\t1\t1\t3\n',
      `${bob}\n`,
      'app.bsky.feed.post\ta\twet\n',
    ])
  })
})

describe('what a query reads', () => {
  test.for([
    ['select 1', []],
    ['select count(*) from records', [['records', 'collection', undefined]]],
    ['select rkey from tombstones', [['tombstones', 'rkey', undefined]]],
    ["select record from records where collection = 'a.b'", [['records', 'collection record', ['a.b']]]],
    ['select cid from records where collection = :c order by 1', [['records', 'collection cid', ['c.d']]]],
    [
      "select 1 from records a join records b on b.uri = a.rkey where a.collection = 'a.b' and b.collection = :c",
      [['records', 'collection rkey uri', ['a.b', 'c.d']]],
    ],
    [
      "select rkey from records r where r.collection IN ('a.b', 'c.d') and rkey > 'a'",
      [['records', 'collection rkey', ['a.b', 'c.d']]],
    ],
    [
      "select rkey from records where collection in ('a.b', 'c.d', 'e.f') group by collection",
      [['records', 'collection rkey', ['a.b', 'c.d', 'e.f']]],
    ],
    [
      "select rkey from records where collection not in ('a.b', 'c.d')",
      [['records', 'collection rkey', undefined]],
    ],
    [
      "select rkey from records where collection = 'a.b' or rkey = 'x'",
      [['records', 'collection rkey', undefined]],
    ],
  ])('%s', ([query, expected]) => {
    const needs = needsOf(query, { c: 'c.d' })
    expect(needs.map(({ table, columns, collections }) => [table, columns.join(' '), collections])).toEqual(
      expected,
    )
  })

  test.for([
    ['select * from records limit 1', true],
    ["select rkey from records where collection = 'a' and record ->> 'n' % 7 = 0 limit 3 offset 1", true],
    ["select rkey from records where record ->> 'n' > 90 limit 20", false],
    ['select rkey from records order by rkey desc limit 1', false],
    ['select rkey from records order by rowid desc limit 1', false],
    ['select count(*) from records limit 1', false],
    ['select count(*) over () from records limit 1', false],
    ['select (select max(rkey) from records) from records limit 1', false],
    ["select 1 where not exists (select 1 from records where rkey = '99') limit 1", false],
    ["select rkey from records where rkey = '99' union all select 'end' limit 1", false],
    ["select rkey from (select 1) left join records on rkey = '99' limit 1", false],
    ["select rkey from records limit iif(:none = '', 50, 1)", false],
    ['select 1 from records where random() % 2 = 0 limit 5', false],
  ])('%s stops early: %s', async ([query, stopsEarly]) => {
    const repo = await memoryRepo()
    for (let n = 0; n < 100; n++) await repo.putRecord('a', String(n).padStart(2, '0'), { n })
    let read = 0
    const rows = await repo.read((view) => {
      async function* pages(range) {
        for await (const page of view.pages({ ...range, pageSize: 1 })) {
          for (const entry of page) {
            read++
            yield [entry]
          }
        }
      }
      return collect(sql({ head: view.head, pages }, query, { none: '' }))
    })
    expect(read < 100).toBe(stopsEarly)
    const path = `${tempFolder()}/whole.sqlite`
    await exportSource(repo, path)
    const whole = new Database(path, { readonly: true })
    onTestFinished(() => whole.close())
    expect(rows).toEqual(whole.prepare(query).all({ none: '' }))
  })

  test('gives the rows that the whole tables give', async () => {
    const random = seeded(14)
    const repo = await memoryRepo()
    repo.did = DID
    for (const collection of ['a', 'b', 'B', 'c']) {
      for (const rkey of ['a', 'b', 'x']) {
        await repo.putRecord(collection, rkey, { to: random.pick(['a', 'b', 'c']) })
      }
      await repo.deleteRecord(collection, random.pick(['a', 'x']))
    }
    const path = `${tempFolder()}/whole.sqlite`
    await exportSource(repo, path)
    const whole = new Database(path, { readonly: true })
    onTestFinished(() => whole.close())

    const atom = (t) =>
      random.pick([
        `${t}.collection = 'a'`,
        `${t}.collection = 'b'`,
        `${t}.collection = :c`,
        `${t}.collection = 'b' collate nocase`,
        `${t}.collection in ('a', 'c')`,
        `${t}.collection in ('b', 'c', 'B')`,
        `${t}.collection in ('b', :c)`,
        `${t}.collection is null`,
        `${t}.collection > 'a'`,
        `not ${t}.collection = 'a'`,
        `${t}.rkey = 'b'`,
        `${t}.did = '${DID}'`,
      ])
    const condition = (t) =>
      random.pick([atom(t), atom(t), `(${atom(t)} ${random.pick(['and', 'or'])} ${atom(t)})`])
    const column = () => random.pick(['r.rkey', 'r.collection', 'r.uri', 'r.cid', "r.record ->> 'to'"])
    const other = () => `${random.pick(['records', 'records', 'tombstones'])} o`
    const link = () =>
      random.pick(['o.rkey = r.rkey', "o.collection = r.record ->> 'to'", 'o.collection = r.collection'])
    const join = () => random.pick(['join', 'left join', 'right join', 'full join'])
    const shapes = [
      () => `select ${column()} v, count(*) n from records r where ${condition('r')} group by 1`,
      () =>
        `select ${column()} v, o.rkey from records r ${join()} ${other()} on ${link()} and ${condition('o')} where ${condition('r')}`,
      () =>
        `select ${column()} v, (select count(*) from ${other()} where ${link()} and ${condition('o')}) n from records r where ${condition('r')}`,
      () =>
        `select ${column()} v from records r where ${condition('r')} except select rkey from ${other()} where ${condition('o')}`,
      () =>
        `select v from (select ${column()} v, collection, rkey, did, count(*) over () from records r) r where ${condition('r')}`,
      () => `select * from records r natural ${join()} ${other()} where ${condition('r')}`,
    ]
    const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort()
    let narrowed = 0
    for (let round = 0; round < 600; round++) {
      const query = random.pick(shapes)()
      const expected = whole.prepare(query).all({ c: 'c' })
      expect(sorted(await collect(sql(repo, query, { c: 'c' }))), query).toEqual(sorted(expected))
      if (needsOf(query, { c: 'c' }).some(({ collections }) => collections)) narrowed++
    }
    expect(narrowed).toBeGreaterThan(50)
  })
})

test('the library takes sources one after another, and keeps nothing of one that fails', async () => {
  const repos = [await memoryRepo(), await memoryRepo()]
  for (const [index, repo] of repos.entries()) {
    repo.did = `did:web:${index}.example`
    await repo.putRecord(NOTE, 'a', note('a'))
  }
  expect(await collect(sql(repos, 'select did from records'))).toEqual(repos.map(({ did }) => ({ did })))

  const query = new SqlQuery('select count(*) n from records')
  onTestFinished(() => query.close())
  const failing = { read: (work) => repos[0].read(work).then(() => Promise.reject(new Error('lost'))) }
  await expect(query.add(failing)).rejects.toThrow('lost')
  await query.add(repos[1])
  expect([...query.pages()]).toEqual([[{ n: 1 }]])
})

test('a table aligns a column by its first value, although a null comes before it', async () => {
  const box = await filled()
  expect(await box.ok('sql', 'values (null), (7)', '--format', 'table')).toMatch(/\n {7}7\n/)
})
