# Sentences whose opinion turns, or could turn and does not, for the packaged sentiment model.
# A language model wrote them, so they are model-labelled. Each entry holds several, with | between them.
# [a/b] is one of a and b. {it} is a thing. {good}, {like}, {liked} and {gem} are words of one polarity, either one,
# and {bad}, {hate}, {hated} and {dud} of the other. Any other name in braces is one of the lists under `fillers`.

polar:
  adjective:
    - >-
      good | great | excellent | amazing | fantastic | wonderful | lovely | nice | perfect | brilliant | awesome | fun |
      delicious | tasty | fresh | friendly | helpful | clean | comfortable | beautiful | exciting | funny | useful |
      reliable | impressive | enjoyable | pleasant | incredible | exceptional | charming | interesting | fabulous |
      satisfying | solid | special | sweet | cool | fine | decent | smart | entertaining | worth it | the best | happy
    - >-
      bad | terrible | awful | horrible | poor | lousy | boring | dull | nasty | disgusting | rude | dirty | ugly | slow |
      bland | stale | useless | annoying | unpleasant | disappointing | frustrating | painful | stupid | weak | lame |
      mediocre | ridiculous | creepy | sad | rough | uncomfortable | unreliable | overpriced | confusing | pathetic |
      gross | difficult | noisy | pointless | miserable | horrendous | the worst | unhappy
  verb:
    - >-
      like liked | love loved | enjoy enjoyed | adore adored | recommend recommended | appreciate appreciated |
      admire admired | value valued | trust trusted | welcome welcomed | praise praised | like liked | love loved
    - >-
      hate hated | dislike disliked | despise despised | loathe loathed | regret regretted | resent resented |
      dread dreaded | detest detested | avoid avoided | abhor abhorred | hate hated | dislike disliked
  noun:
    - a delight | a joy | a treat | a gem | a pleasure | a success | a bargain | a winner | a masterpiece | a hit
    - a mess | a disaster | a nightmare | a pain | a letdown | a joke | a failure | a rip-off | a waste | a bore

fillers:
  place: >-
    restaurant | hotel | film | movie | show | album | flight | airline | meal | food | pizza | coffee | soup | class |
    concert | trip | shop | store | bar | seat | waiter | crew | company | team | series | course | party | job | town |
    bank | doctor | driver | menu | view | story | ending | play | burger | dessert | band | park | museum | pilot
  the: the | the | this | that | their | our | my | your
  who: I | I | I | We | My wife | My friend | Everyone | They | She | He | My parents | We all | People
  very: >-
    [very /really /so /pretty /quite /truly /absolutely /rather /////////]
  expected: >-
    thought | hoped | expected | assumed | figured | believed | imagined | guessed | heard | read | had hoped |
    had heard | had thought | really thought | always thought | felt certain | [said/swore/promised/insisted/claimed]
  but: >-
    [, but/, but/, but/ but/. But/, yet/; however,/. However,/, though/ - but/, but sadly/, but honestly/,
    but in the end/, but in fact/, but actually/, but it turns out/, only]
  and: >-
    [, and/, and/ and/. And/, and indeed/, and sure enough/, and yes,/, and of course/. Well,]
  was_not: >-
    it was not | it wasn't | it wasn't | it isn't | it is not | it really wasn't | it was not at all | it never was |
    it certainly is not | it's not | they weren't | they were not | it was anything but | it was far from it | no |
    that was not the case | that wasn't true | it just wasn't | I was wrong | we were mistaken | it was the opposite |
    nope | not so | not really | that did not happen | that never happened
  was: it was | it is | it really was | it certainly is | they were | I was right | that was true | it sure was
  did_not: I did not | I didn't | I don't | we didn't | we did not | I never did | I really didn't | I just couldn't
  did: I did | I do | we did | I really did | we certainly do
  aside: >-
    to be honest | all things considered | given the price | in all fairness | on the whole | looking back | frankly |
    having tried it twice | after a month of use | given all that I have seen | from what I can tell | if you ask me |
    now that I think about it | even on a good day | as a regular customer | with the best will in the world |
    since you ask | after two visits | considering where it is | despite what others write | at this time of year |
    given that it was a Monday | in my experience over the years | having been there last week | for what it's worth
  doubt: >-
    I don't think | I do not think | I can't say | I cannot say | I would not say | I wouldn't claim | I doubt |
    I don't believe | I don't feel | I would never say | I couldn't say | Nobody would say | It is not true | I didn't find |
    [I/We] [wouldn't/would not/can't/cannot/don't/won't/couldn't] {assert} |
    [I/We] [wouldn't/would not/can't/cannot/don't/won't/couldn't] {assert} | [Nobody/No one] [would/could/can] {assert}
  assert: >-
    say | claim | insist | maintain | swear | agree | report | declare | conclude | tell you | tell anyone | write | accept |
    state | suppose | imagine | promise | admit | honestly say | go so far as to say | recall | assume | guarantee | bet
  affirm: >-
    I think | I do think | I can say | I must say | I would say | I'd claim | I believe | I feel | I have to admit |
    I would always say | Anybody would say | It is true | I found | [I/We] [would/can/do/will/must/should] {assert} |
    [I/We] [would/can/do/will/must/should] {assert}
  then: >-
    at first | in the past | last year | years ago | back then | before | once | previously | initially | originally |
    in the beginning | as a child | a while back | last time | in the old days | at one time | formerly | until recently |
    for a long time | in those days | when it opened | in 2015 | on my first visit | earlier | long ago | yesterday |
    in former times | in previous months | to begin with | at the start |
    {span} [ago/ago/back/earlier/before] | {span} [ago/ago/back/earlier/before] | for {span} | last {period} | that {period} |
    [in/during/back in] [my/our/its/the] [early/younger/first/college/previous/past] [days/years/weeks/months] |
    [before/until] the [update/move/renovation/merger/new chef came/second season] | when I was [young/a kid/new here/ten] |
    [with/under] the [previous/former/last] [manager/version/staff/design] | {aside} | {aside} | {aside}
  span: >-
    [a/one] [week/month/year/while/generation/season] | [two/three/five/ten/some/many/a few] [days/weeks/months/years/visits]
  period: week | month | spring | summer | winter | autumn | season | night | weekend | Christmas
  now: >-
    now | now | now | today | these days | nowadays | lately | this time | currently | at present | right now | this year |
    recently | at this point | since the update | in the end | by now
  join: >-
    [, but/, but/. But/,/./;/, although/, even though/, though/, while/, whereas/, even if/, however/ but/, yet/ and]
  past: >-
    I used to {hate} {that} | {then} I [/really ]{hated} {that} | I {hated} {that} {then} | {then} {that} was {very}{bad} |
    {that} was {very}{bad} {then} | {that} used to be {very}{bad} | I used to [think/believe/say] {that} was {bad} |
    {then} I [thought/felt] {that} was {bad} | {then} I [found/considered] {that} {bad} |
    we [once/previously] {hated} {that} | {that} used to be {dud} |
    {then} {that} was {dud} | {then} I would {hate} {that} | there was a time when I {hated} {that} | I had {hated} {that} |
    {then} this was a {bad} {it} | {that} [seemed/felt/looked] {bad} {then} | {that} [had been/began as] [{bad}/{dud}] |
    {that} was {bad} {aside}
  present: >-
    {now} I [/really ]{like} {that} | I {like} {that} {now} | I {like} {that} | I {like} {that} | we {like} {that} |
    {now} {that} is {very}{good} | {that} is {very}{good} {now} | {that} is {very}{good} | {now} {that} is {gem} |
    I [think/feel] {that} is {good} | I [find/consider] {that} {good} | {that} has become {good} | {now} this is a {good} {it} |
    {that} [seems/feels/looks] {good} {now} | I have come to {like} {that} | {that} is {gem}
  that: it | it | it | {the} {it} | {the} {it} | this {it}

# The sentence has the polarity of {good}. A template that stands twice is drawn twice as often.
with_the_word:
  - "{past}{join} {present}"
  - "{past}{join} {present}"
  - "{past}{join} {present}"
  - "{past}{join} {present}"
  - "{present}{join} {past}"
  - "{present}{join} {past}"
  - "{present}{join} {past}"
  - "{present}{join} {past}"
  - "{present}{join} {past}"
  - "{present} [({past})/- {past}]"
  - "[Although/Even though/While/Though] {past}, {present}"
  - "[I always {liked} {that}/{then} {that} was {good}/I {liked} {that} {then}]{and} [I still do/nothing has changed/{present}]"
  - "{who} {expected} [/that ]{the} {it} would be {very}{good}{and} {was}"
  - "{who} {expected} I would {like} {the} {it}{and} {did}"
  - "{who} {expected} {the} {it} would be {bad}{but} it [was/is/turned out] {very}{good}"
  - "I [didn't think/never expected/was not sure] {the} {it} would be {good}{but} {was}"
  - "I [didn't think/never expected/doubted] I would {like} {the} {it}{but} {did}"
  - "{affirm}[/, {aside},/, {aside},] [/that ]{the} {it} [is/was] [{very}{good}/{gem}]"
  - "{affirm}[/, {aside},] that I {like} {the} {it}"
  - "[Is/Was] {the} {it} {good}? [Yes/Yes, it is/Absolutely/Definitely/Oh yes]"
  - "[Do I/Would I/Did we] {like} {the} {it}? [Yes/Absolutely/Definitely/I sure do]"
  - "{the} {it} [is/was][/, {aside},] [{very}{good}/{gem}]"
  - "[Some/Others/Critics/Many people] [say/think/claim] {the} {it} is {bad}{but} I [{like} it/find it {good}]"

# It has the other polarity.
against_the_word:
  - "{who} {expected} [/that ]{the} {it} would be [{very}{good}/{gem}]{but} {was_not}"
  - "{who} {expected} [/that ]{the} {it} [was/was going to be/might be/would be] {very}{good}{but} {was_not}"
  - "[I/We] [wanted/expected/would have liked] {the} {it} to be [{very}{good}/{gem}]{but} {was_not}"
  - "[I was/We were] [told/certain/convinced/promised/hoping/expecting/afraid/worried] {the} {it} would be {good}{but} {was_not}"
  - "{the} {it} [was supposed to be/was meant to be/should have been/could have been/looked/sounded/seemed] {good}{but} {was_not}"
  - "[I was/We were] [expecting/hoping for/ready for/promised] [something {good}/a {good} {it}/{gem}]{but} {was_not}"
  - "[I/We] [{expected} I would/wanted to/tried to/expected to/really wanted to/was ready to] {like} {the} {it}{but} {did_not}"
  - "[I wish I could/I would like to/I'd love to] [say/tell you/report] [/that ]{the} {it} [is/was] {good}{but} [{was_not}/I can't]"
  - "{doubt}[/, {aside},/, {aside},] [/that ]{the} {it} [is/was] [{very}{good}/{gem}]"
  - "{doubt}, {aside}, that [{the} {it} [is/was] {good}/this is a {good} {it}/I {like} {the} {it}]"
  - "{the} {it} [is not/was not/isn't/wasn't], {aside}, [{very}{good}/{gem}/what I would call {good}]"
  - "I [do not/don't/did not/can't], {aside}, {like} {the} {it}"
  - "[They/People/Everyone/The ad/Others/Some] [{assert}/keep saying/told us] {the} {it} [is/was] {good}{but} {was_not}"
  - "{very}{good}[,/?/...] [it is not/it was not/hardly/not so much/not exactly/I think not]"
  - "[Is/Was] {the} {it} {good}? [No/Not at all/Hardly/No, it isn't/Not really/I don't think so]"
  - "[Do I/Would I/Did we] {like} {the} {it}? [No/Not at all/No way/Nope]"
