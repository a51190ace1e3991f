import { expect, test } from 'vitest'
import { readAccountList } from '../../src/index.js'

const read = (content) => readAccountList(Buffer.from(content), 'list')

test.for([
  'ann.test\ndid:plc:bob\n',
  '\uFEFF# friends, old and new\r\n @Ann.Test \r\n\r\nDID:PLC:BOB # moved',
  '\u202a@ann.test\u202c\rat://did:plc:bob',
  'https://bsky.app/profile/ann.test?ref=x\nbsky.app/profile/did%3Aplc%3Abob/post/3k',
  '"ann.test",\n,\n"did:plc:bob",\n',
  '\uFEFF"Name","Handle","DID"\r\n"Ann, ""A.B"" #1",ann.test,\r\nB.Ob,old.test,did:plc:bob\r\n',
  'bio,did,handle\n"two\nlines, b.test",,ann.test\n#1 fan; a\tb,did:plc:bob,old.test\n# the end',
  'name;handle\nFan # 1;ann.test\nBob;did:plc:bob',
  '\uFEFF["ann.test", "did:plc:bob"]',
  '{"handle":"ann.test"}\n{"did":"did:plc:bob","handle":"old.test"}\n',
])('a list of accounts may be saved as %j', (content) => {
  expect(read(content)).toEqual(['ann.test', 'did:plc:bob'])
})

test.for([
  [Buffer.from('\uFEFFann.test', 'utf16le'), 'UTF-16'],
  ['# nobody\n', 'names no account'],
  ['ann.test, bob.test', 'several cells'],
  ['{"follows":[]}', 'line 1'],
])('an unclear list is refused: %j', ([content, cause]) => {
  expect(() => read(content)).toThrow(cause)
})
