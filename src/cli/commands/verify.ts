import { Option } from 'commander'
import type { Fault } from '../../atproto/fault.js'
import { isObject } from '../../atproto/value/encode.js'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { counted, inert } from '../../base/wording.js'
import { readJson } from '../../formats/json/text.js'
import { checkChosen } from '../../formats/open.js'
import {
  openingToVerify,
  type Verdict,
  verdictOnRefusal,
  verify,
  type VerifyOptions,
} from '../../inspect/verify.js'
import { recordIn } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { type AllFlag, allReposOption, namesMany, SOURCES_OR_DB } from '../flags/many.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { checksOf } from '../flags/writes.js'
import type { Context, Define } from '../runtime/context.js'
import { readSource } from '../runtime/sources.js'

type Flags = SourceFlags &
  AllFlag &
  Pick<VerifyOptions, 'record' | 'partial' | 'strict'> & {
    key?: string
    didDoc?: string
    lexicons?: string
    blobFolder?: string
  }

const SIGNATURES = {
  valid: 'The signature is valid.',
  invalid: 'The signature is NOT valid.',
  unchecked: 'The signature was not checked; give --key or --did-doc.',
}

const FOR_A_PART =
  'If it is meant to be a proof or a part of a repo, check it with --record RECORD or --partial.'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'find every fault of a snapshot or a store',
    [
      'verify alice.car --did-doc alice.did.json',
      'verify proof.car --record app.bsky.actor.profile/self',
      'verify capture.frames',
      'verify /pds',
      'verify --strict --lexicons ./lexicons',
    ],
    'It checks hashes, completeness, the shape of the tree, paths, the data model and the commit, and exits 1 if anything is wrong. Of firehose frames, it checks each commit and undoes its operations.',
  )
    .argument('[sources...]', SOURCES_OR_DB)
    .addOption(
      new Option('--key <did-key>', 'check the signature against this public key').conflicts('didDoc'),
    )
    .option(
      '--did-doc <file>',
      'check the signature against the key in this DID document, PLC data or log, or describeRepo answer',
    )
    .addOption(
      new Option('--record <record>', 'check only the proof that this record is present or absent').conflicts(
        'partial',
      ),
    )
    .option('--partial', 'check all that is there, and count what is not')
    .option('--lexicons <dir>', 'check records against the schemas in this folder')
    .option('--strict', 'also apply the built-in schemas, and fail a collection that has no schema')
    .option('--blob-folder <dir>', "where a PDS keeps its blobs, if not in its data folder's blocks/")
  sourceOptions(allReposOption(command), false).action(async (locations: string[], flags: Flags) => {
    const key = flags.didDoc === undefined ? flags.key : await readDidDocument(context, flags.didDoc)
    const { lexicons } = await checksOf(flags)
    const record = flags.record === undefined ? undefined : pathOf(flags.record)
    const options = { key, lexicons, record, strict: flags.strict, partial: flags.partial }
    const { blobFolder } = flags
    if (await namesMany(locations, flags)) {
      return (await import('../many/verify.js')).verifyMany(context, locations, flags, {
        ...options,
        blobFolder,
      })
    }
    if (blobFolder !== undefined) {
      throw new RepobaseError('usage', "--blob-folder goes with a PDS's data folder")
    }
    const opening = { ...flags, ...openingToVerify(options), quiet: true }
    let isCar = false
    const verdict = await readSource(context, locations.at(0), opening, (source) => {
      checkChosen(source, flags.did)
      isCar = source.kind === 'car'
      return verify(source, options)
    }).catch((error) => verdictOnRefusal(error, options))
    context.status = verdict.ok ? 0 : 1
    show(context, verdict, record)
    const onlyLacks = !verdict.ok && verdict.problems.every(({ kind }) => kind === 'missing')
    if (isCar && onlyLacks && record === undefined) context.out.note(FOR_A_PART)
  })
}

function pathOf(argument: string): string {
  const { did, collection, rkey } = recordIn([argument])
  return `${did ? `at://${did}/` : ''}${collection}/${rkey}`
}

async function readDidDocument(context: Context, file: string): Promise<object> {
  const document = readJson(...(await context.read(file, LIMITS.smallFileBytes)))
  if (isObject(document) || Array.isArray(document)) return document
  throw new RepobaseError('invalid_input', `${file} is not a DID document`)
}

function summaryOf(
  { ok, problems, records, commits, proof, did }: Verdict,
  record: string | undefined,
): string {
  const outcome = ok ? 'OK' : counted(problems.length, 'fault')
  // What is proven is of the commit's account, whichever handle was named.
  const subject = ok ? record?.replace(/^at:\/\/[^/]+/, () => `at://${did}`) : record
  if (proof) return `${outcome}: ${inert(subject!)} is ${proof}.`
  const inCommits = commits === undefined ? '' : `${counted(commits, 'commit')} and `
  return `${outcome}: ${inCommits}${counted(records, 'record')} checked.`
}

function show({ out }: Context, verdict: Verdict, record: string | undefined): void {
  const { ok, problems, notes, signature } = verdict
  if (out.format === 'json' || out.format === 'ndjson') return out.one({ columns: [] }, { ...verdict })
  const summary = summaryOf(verdict, record)
  if (!out.isForPerson) {
    out.all<Fault>({ columns: ['kind', 'place', 'message'] }, problems)
    return out.note(
      [...notes.map((note) => `Note: ${note}`), `${summary} ${SIGNATURES[signature]}`].join('\n'),
    )
  }
  const { screen, screenful } = out
  const lines = [
    ...problems
      .slice(0, screenful)
      .map(
        ({ place, message }) =>
          `${screen.paint('bad', '✗')} ${screen.paint('name', inert(place))}: ${inert(message)}`,
      ),
    ...(problems.length > screenful
      ? [`… and ${problems.length - screenful} more. For all, pipe the output or add --format table.`]
      : []),
    ...notes.map((note) => screen.paint('faint', `Note: ${inert(note)}`)),
    `${screen.paint(ok ? 'good' : 'bad', summary)} ${screen.paint(signature === 'unchecked' ? 'changed' : undefined, SIGNATURES[signature])}`,
  ]
  out.write(`${lines.join('\n')}\n`)
}
