import { describe, expect, test } from 'vitest'
import { DID } from '../support/cars.js'
import { A, B, C, D, LIKE, POST, uriOf, urlOf, withPosts } from '../support/posts.js'

const OTHER = 'did:web:other.example'

describe('--not and -i', () => {
  test.for([
    [['--not', 'embed'], 'acd'],
    [['--not', 'langs=fr', '--not', 'embed'], 'cd'],
    [['--grep', 'crème'], ''],
    [['--grep', 'crème', '-i'], 'ac'],
    [['--grep', 'LINK (1+1)', '-i'], 'b'],
    [['--grep', 'LANGS', '-i'], ''],
    [['--where', 'text~crème', '-i'], 'ac'],
    [['--not', 'text~crème', '-i'], 'bd'],
    [['--where', 'langs=FR', '-i'], ''],
  ])('%j lists and counts "%s"', async ([flags, expected]) => {
    const box = await withPosts()
    expect(await box.posts(...flags)).toBe(expected)
    expect(await box.ok('count', POST, ...flags)).toBe(`${expected.length}\n`)
  })

  test('a write refuses a path that would leave nothing out', async () => {
    const box = await withPosts()
    for (const write of [['delete'], ['patch', '{"text":"x"}'], ['restore', '--source', box.car]]) {
      const [verb, ...rest] = write
      const message = await box.fails(2, verb, POST, ...rest, '--until', '1y', '--not', 'embde', '--yes')
      expect(message).toContain('did you mean embed?')
    }
    expect(await box.json('status')).toEqual([])
  })

  test('exceptions alone need --all', async () => {
    const box = await withPosts()
    const keep = box.write('keep.txt', uriOf(A))
    expect(await box.fails(2, 'delete', POST, '--not', 'embed', '--yes')).toContain('--all')
    expect(await box.fails(2, 'delete', POST, '--except', keep, '--yes')).toContain('--all')
    await box.fails(2, 'delete', POST, A, '--except', keep)
    await box.ok('delete', POST, '--all', '--not', 'embed', '--except', keep, '--yes')
    expect(await box.posts()).toBe('ab')
  })
})

const FORMS = [
  `${POST}/${B}`,
  uriOf(B),
  urlOf(B),
  `${urlOf(B, encodeURIComponent(DID))}/quotes?ref=share#top`,
  `bsky.app/profile/${DID}/post/${B}/`,
  `"${uriOf(B)}"`,
  `${POST}\t${B}\tany\ttext`,
  JSON.stringify({ collection: POST, rkey: B, did: DID }),
  JSON.stringify({ uri: uriOf(B) }),
  `\ufeff\r\n  ${uriOf(B)} \r\n\r\n${urlOf(B)}\r`,
]

const MISTAKES = [
  [B, 'does not name a record'],
  [`${uriOf(B)}, the one with the link`, 'does not name a record'],
  [`${POST},${B}`, 'does not name a record'],
  [`${urlOf(B)}${urlOf(C)}`, 'does not name a record'],
  [`${urlOf(B)}?ref=share,${urlOf(C)}`, 'does not name a record'],
  [`https://bsky.app/profile/${DID}`, 'does not name a record'],
  [`https://example.com/profile/${DID}/post/${B}`, 'does not name a record'],
  [`${DID}\t${POST}\t${B}`, 'does not name a record'],
  ['[', 'NDJSON'],
  [`${POST} \t${B}`, 'spaces or quotes'],
  [`${POST}s/${B}`, `did you mean ${POST}?`],
  ['collection\trkey', 'no record has the collection'],
  [`{"collection":"${POST}","rk`, 'not one whole JSON object'],
  [JSON.stringify({ collection: POST, rkey: B, uri: uriOf(C) }), 'is not the record'],
  [JSON.stringify({ uri: uriOf(B), cid: null }), '"cid" must be text'],
  [uriOf(B, OTHER), OTHER],
  [urlOf(B, OTHER), OTHER],
  [JSON.stringify({ collection: POST, rkey: B, did: OTHER }), OTHER],
]

describe('a list of records', () => {
  test.for(FORMS)('may have the line %j', async (line) => {
    const box = await withPosts()
    expect(await box.posts('--except', box.write('keep.txt', line))).toBe('acd')
    await box.ok('delete', '-', '--yes', { stdin: line })
    expect(await box.posts()).toBe('acd')
    await box.ok('restore', '-', '--yes', { stdin: line })
    expect(await box.posts()).toBe('abcd')
  })

  test.for(MISTAKES)('with the line %j deletes nothing', async ([line, cause]) => {
    const box = await withPosts()
    const stdin = `${uriOf(A)}\n${line}\n`
    const piped = await box.fails(2, 'delete', '-', '--yes', { stdin })
    const kept = await box.fails(2, 'delete', POST, '--all', '--except', box.write('keep', stdin), '--yes')
    for (const message of [piped, kept]) {
      expect(message).toContain('line 2')
      expect(message).toContain(cause)
    }
    expect(await box.json('status')).toEqual([])
  })

  test('in UTF-16 is refused by name', async () => {
    const box = await withPosts()
    const keep = box.write('keep', Buffer.from(`\ufeff${uriOf(A)}`, 'utf16le'))
    expect(await box.fails(2, 'delete', POST, '--all', '--except', keep, '--yes')).toContain('UTF-16')
  })
})

describe('--except', () => {
  test('protects under any handle, case or short name, from every file', async () => {
    const box = await withPosts()
    const first = box.write('first', `${urlOf(A, 'old-name.example')}\npost/${B}`)
    const second = box.write('second', uriOf(C).toUpperCase())
    await box.ok('delete', POST, '--all', '--except', first, '--except', second, '--yes')
    expect(await box.posts()).toBe('abc')
  })

  test.for(['', '\r\n \n', uriOf('3kzzzzzzzzzzz'), `${LIKE}/${A}`])('%j protects nothing', async (text) => {
    const box = await withPosts()
    const message = await box.fails(2, 'delete', POST, '--all', '--except', box.write('keep', text), '--yes')
    expect(message).toContain('would protect nothing')
    expect(await box.posts()).toBe('abcd')
  })

  test.for([`${B}.`, B.slice(0, -1), `${B.slice(0, 5)}...`])('refuses the garbled rkey %s', async (rkey) => {
    const box = await withPosts()
    const keep = box.write('keep', `${urlOf(A)}\n${urlOf(rkey)}`)
    const message = await box.fails(2, 'delete', POST, '--all', '--except', keep, '--yes')
    expect(message).toMatch(/line 2: .*cut short/)
    expect(await box.posts()).toBe('abcd')
  })

  test('names an unknown record once, before the question', async () => {
    const box = await withPosts()
    const keep = box.write('keep', `${uriOf(A)}\n${uriOf('3kzzzzzzzzzzz')}\n${LIKE}/${A}`)
    for (const reply of ['n', 'y']) {
      const { err } = await box.cli('delete', POST, '--all', '--except', keep, {
        columns: 80,
        answer: () => reply,
      })
      expect(err.match(/unknown record.*/g)).toEqual([`unknown record: ${POST}/3kzzzzzzzzzzz`])
    }
  })
})

test('--source-namespace without --source does not restore from history', async () => {
  const box = await withPosts()
  await box.ok('delete', POST, A)
  expect(await box.fails(2, 'restore', POST, A, '--source-namespace', 'backup')).toContain('--source')
  expect(await box.posts()).toBe('bcd')
})

describe('delete -', () => {
  test('spares a record that has changed since its TSV row was listed', async () => {
    const box = await withPosts()
    const stdin = await box.ok('list', POST)
    await box.ok('patch', POST, B, '{"text":"worth keeping now"}')
    expect(await box.fails(4, 'delete', '-', '--yes', { stdin })).toContain('no longer has the CID')
    expect(await box.posts()).toBe('abcd')
    await box.ok('delete', '-', '--yes', { stdin: await box.ok('list', POST) })
    expect(await box.posts()).toBe('')
  })

  test('needs --yes, and does nothing with an empty input', async () => {
    const box = await withPosts()
    expect(await box.fails(2, 'delete', '-', { stdin: uriOf(A), columns: 80 })).toContain('--yes')
    await box.fails(2, 'delete', '-', '--grep', 'x', '--yes', { stdin: uriOf(A) })
    const typed = await box.cli('delete', '-', { columns: 80, answer: () => 'y' })
    expect(typed).toMatchObject({ status: 2, questions: [] })
    await box.fails(2, 'delete', POST, '-', '--yes', { stdin: A })
    expect(await box.json('delete', '-', '--yes', { stdin: '\n' })).toEqual([])
    expect(await box.json('restore', '-', '--yes', { stdin: '' })).toEqual([])
    expect(await box.json('log')).toHaveLength(1)
  })

  test.for([
    [['list', POST, '--grep', 'crème', '-i']],
    [['list', POST, '--grep', 'crème', '-i', '--format', 'ndjson']],
    [['list', POST, '--grep', 'crème', '-i', '--fields', '@uri,@cid', '--format', 'ndjson']],
    [['sql', "select * from records where record like '%langs%'", '--format', 'ndjson']],
    [['sql', "select uri from records where record like '%langs%'"]],
  ])('takes the rows of %j, as one change', async ([query]) => {
    const box = await withPosts()
    await box.ok('delete', '-', '--yes', { stdin: await box.ok(...query) })
    expect(await box.posts()).toBe('bd')
    await box.ok('undo')
    expect(await box.posts()).toBe('abcd')
  })

  test('deletes nothing if a row has a CID that its record no longer has', async () => {
    const box = await withPosts()
    const stdin = await box.ok('list', POST, '--format', 'ndjson')
    await box.ok('patch', POST, C, '{"text":"changed"}')
    expect(await box.fails(4, 'delete', '-', '--yes', { stdin })).toContain(`line 3: ${POST}/${C}`)
    expect(await box.posts()).toBe('abcd')
  })

  test('leaves no tombstone for a line that was cut short, and trusts no unknown handle', async () => {
    const box = await withPosts()
    await box.fails(2, 'delete', '-', '--yes', { stdin: urlOf(A, 'someone.example') })
    const { err } = await box.cli('delete', '-', '--yes', { stdin: `${uriOf(A)}\n${uriOf('3ka')}` })
    expect(err).toContain(`does not have: ${POST}/3ka`)
    expect((await box.json('tombstones')).map(({ rkey }) => rkey)).toEqual([A])
  })

  test('reads back a key that TSV escapes', async () => {
    const box = await withPosts()
    for (const rkey of ['a\tb', 'a\\tb']) await box.ok('put', 'odd', rkey, '{}', '--no-validate')
    await box.ok('delete', '-', '--yes', { stdin: await box.ok('list', 'odd', '--limit', '1') })
    expect(Object.keys(await box.cids('odd'))).toEqual(['odd/a\\tb'])
  })
})

test('--fields has the addresses, CID and date of a record', async () => {
  const box = await withPosts()
  const [like, post] = await box.json('list', '--fields', '@uri,@url,@cid,@created', '--limit', '2')
  expect(like['@url']).toBeNull()
  expect(post).toEqual({
    collection: POST,
    rkey: A,
    '@uri': uriOf(A),
    '@url': urlOf(A),
    '@cid': (await box.cids())[`${POST}/${A}`],
    '@created': '2021-06-01T00:00:00.000Z',
  })
  expect((await box.json('get', post['@url'])).text).toBe('Crème brûlée')
})

describe('the last segment of a collection', () => {
  test('will do for a read, while it has one meaning', async () => {
    const box = await withPosts()
    await box.ok('delete', POST, D)
    for (const read of [['list'], ['count'], ['tombstones'], ['get', A], ['log', D]]) {
      const [command, ...rest] = read
      expect(await box.ok(command, 'post', ...rest)).toBe(await box.ok(command, POST, ...rest))
    }
    expect(await box.ok('list', 'post', '--after', `post/${A}`, '--count')).toBe('2\n')
    await box.ok('put', 'com.example.post', 'a', '{}')
    expect(await box.cli('list', 'post')).toMatchObject({
      status: 0,
      out: '',
      err: expect.stringContaining(`did you mean ${POST} or com.example.post?`),
    })
  })

  test.for([
    [['delete', 'post', A]],
    [['delete', 'post', '--all', '--yes']],
    [['patch', 'post', A, '{}']],
    [['patch', 'post', '{}', '--all', '--yes']],
    [['put', 'post', A, '{}']],
    [['create', 'post', '{}']],
    [['edit', 'post', A]],
    [['restore', 'post', A]],
    [['restore', 'post', '--all', '--yes']],
  ])('is only suggested to %j', async ([args]) => {
    const box = await withPosts()
    expect(await box.fails(2, ...args)).toContain(`did you mean ${POST}?`)
    expect(await box.json('log')).toHaveLength(1)
  })
})

test.for([
  [
    ['list', 'app.bsky.feed.psot'],
    `no record has the collection "app.bsky.feed.psot"; did you mean ${POST}?`,
  ],
  [['count', 'likes'], `no record has the collection "likes"; did you mean ${LIKE}?`],
  [['list', 'post', '--where', 'lang=fr'], `no record of ${POST} has the path "lang"; did you mean langs?`],
  [['list', LIKE, '--where', 'uri'], `no record of ${LIKE} has the path "uri"; did you mean subject.uri?`],
  [['list', '--where', 'nothing'], 'no record has the path "nothing"'],
  [['list', 'post', '--where', 'langs=de'], undefined],
])('the empty answer to %j says why', async ([args, note]) => {
  const box = await withPosts()
  expect(await box.cli(...args)).toMatchObject({ status: 0, err: note ? `Note: ${note}\n` : '' })
})

test('--fields prints names and numbers as they are', async () => {
  const box = await withPosts()
  const csv = await box.ok('list', POST, '--fields', '@uri,-x', '--format', 'csv')
  expect(csv.split('\n')[0]).toBe("collection,rkey,@uri,'-x")
  await box.ok('patch', POST, A, '{"year":2024}')
  expect(await box.ok('list', POST, '--fields', 'year', '--format', 'table')).toContain(' 2024\n')
})

test('--fields refuses an @ name that is neither derived nor in a record', async () => {
  const box = await withPosts()
  expect(await box.fails(2, 'list', POST, '--fields', 'text,@urll')).toMatch(/"@urll".*@url\b/)
  await box.ok('patch', POST, D, '{"@type":"Note"}')
  expect(await box.ok('list', POST, '--fields', '@type')).toContain('Note')
})
