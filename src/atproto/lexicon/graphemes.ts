/** Segmenting takes more than linear time, and no schema's limit comes near this. */
const MOST_SEGMENTED = 100_000

let segmenter: Intl.Segmenter | undefined

export function countGraphemes(text: string): number {
  segmenter ??= new Intl.Segmenter()
  return [...segmenter.segment(text.slice(0, MOST_SEGMENTED))].length
}

const MARKS = String.raw`[\p{Grapheme_Extend}\p{Emoji_Modifier}]*`
/** Some spacing marks stand alone, but none in the scripts from Devanagari to Sinhala. */
const VOWEL_SIGN = String.raw`(?=[\u0900-\u0dff])\p{Mc}`
const LETTER = String.raw`\p{L}${MARKS}(?:${VOWEL_SIGN}${MARKS})*`
const PICTURE = String.raw`\p{Extended_Pictographic}${MARKS}`
/** What no rule splits: a flag, pictures with joiners between them, or a letter with its marks. */
const UNBROKEN = String.raw`\p{RI}{2}|${PICTURE}(?:\u200d${PICTURE})*|${LETTER}|[^]`

let unbroken: RegExp | undefined

/** Never less than `countGraphemes`, and mostly the same, without the time that its segmenter takes to load. */
export function mostGraphemes(text: string): number {
  unbroken ??= new RegExp(UNBROKEN, 'gu')
  return text.match(unbroken)?.length ?? 0
}
