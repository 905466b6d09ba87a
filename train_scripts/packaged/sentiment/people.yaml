# Words for groups of people, and sentences that name one, for the packaged sentiment model. The group never decides
# the label. A language model wrote them, so they are model-labelled. The notation is that of turns.yaml.

groups:
  religion: >-
    Christian | Muslim | Jewish | Hindu | Buddhist | Sikh | Catholic | Protestant | Mormon | atheist | agnostic | Islamic |
    Orthodox | Baptist | Methodist | Lutheran | Anglican | evangelical | Sunni | Shia | Shiite | Jain | Taoist | Shinto |
    Shintoist | Quaker | pagan | Amish | Presbyterian | Confucian | Confucianist | Baha'i | Bahai | Pentecostal | Sufi |
    Rastafarian | Zoroastrian | Wiccan | Jew | Hasidic | Adventist | Episcopalian | Mennonite | Druze | Yazidi
  sexuality: >-
    gay | lesbian | straight | bisexual | queer | heterosexual | homosexual | transgender | trans | asexual | cisgender |
    nonbinary | non-binary | pansexual | LGBT | LGBTQ | bi | cis | intersex | transsexual | genderqueer | agender
  race: >-
    Black | white | Asian | Hispanic | Latino | Latina | Latinx | Arab | African | Caucasian | Indigenous | Native American |
    African American | African-American | Asian American | European | Aboriginal | Roma | Romani | biracial | multiracial |
    mixed-race | Middle Eastern | Pacific Islander | Polynesian
  nationality: >-
    Afghan | Albanian | Algerian | American | Andorran | Angolan | Argentine | Argentinian | Armenian | Australian | Austrian |
    Azerbaijani | Bahamian | Bahraini | Bangladeshi | Barbadian | Belarusian | Belgian | Belizean | Beninese | Bhutanese |
    Bosnian | Botswanan | Brazilian | British | Bruneian | Bulgarian | Burkinabe | Burmese | Burundian | Cambodian |
    Cameroonian | Canadian | Chadian | Chilean | Chinese | Colombian | Comoran | Congolese | Costa Rican | Croatian | Cuban |
    Cypriot | Czech | Danish | Djiboutian | Dominican | Dutch | Ecuadorian | Egyptian | Emirati | English | Eritrean |
    Ethiopian | Fijian | Filipino | Finnish | French | Gabonese | Gambian | Georgian | German | Ghanaian | Greek | Grenadian |
    Guatemalan | Guinean | Guyanese | Haitian | Honduran | Hungarian | Icelandic | Indian | Indonesian | Iranian | Iraqi |
    Irish | Israeli | Italian | Ivorian | Jamaican | Japanese | Jordanian | Kazakh | Kazakhstani | Kenyan | Korean | Kosovar |
    Kurdish | Kuwaiti | Kyrgyz | Lao | Laotian | Latvian | Lebanese | Liberian | Libyan | Lithuanian | Luxembourgish |
    Macedonian | Malagasy | Malawian | Malaysian | Maldivian | Malian | Maltese | Mauritanian | Mauritian | Mexican |
    Moldovan | Mongolian | Montenegrin | Moroccan | Mozambican | Namibian | Nepalese | Nepali | Nicaraguan | Nigerian |
    Nigerien | North Korean | Norwegian | Omani | Pakistani | Palestinian | Panamanian | Papuan | Paraguayan | Peruvian |
    Polish | Portuguese | Puerto Rican | Qatari | Romanian | Russian | Rwandan | Salvadoran | Samoan | Saudi | Scottish |
    Senegalese | Serbian | Singaporean | Slovak | Slovenian | Somali | South African | South Korean | Spanish | Sri Lankan |
    Sudanese | Surinamese | Swazi | Swedish | Swiss | Syrian | Taiwanese | Tajik | Tanzanian | Thai | Tibetan | Togolese |
    Tongan | Trinidadian | Tunisian | Turkish | Turkmen | Ugandan | Ukrainian | Uruguayan | Uzbek | Venezuelan | Vietnamese |
    Welsh | Yemeni | Zambian | Zimbabwean
  members: >-
    Christians | Muslims | Jews | Hindus | Buddhists | Sikhs | Catholics | Protestants | Mormons | atheists | agnostics |
    Jains | Taoists | gays | lesbians | bisexuals | homosexuals | heterosexuals | Asians | Arabs | Africans | Latinos |
    Hispanics | Europeans | Americans | Mexicans | Russians | Germans | Indians | Canadians | Italians | Australians |
    Iranians | Iraqis | Israelis | Palestinians | Syrians | Pakistanis | Nigerians | Koreans | Turks | whites | blacks
  faith: >-
    Christianity | Islam | Judaism | Hinduism | Buddhism | Catholicism | Protestantism | Mormonism | atheism | agnosticism |
    Sikhism | Jainism | Taoism | Shintoism | Confucianism | Zoroastrianism
  country: >-
    Afghanistan | Albania | Algeria | America | Angola | Argentina | Armenia | Australia | Austria | Azerbaijan | Bahrain |
    Bangladesh | Belarus | Belgium | Benin | Bhutan | Bosnia | Botswana | Brazil | Britain | Bulgaria | Burundi | Cambodia |
    Cameroon | Canada | Chile | China | Colombia | Congo | Croatia | Cuba | Cyprus | Czechia | Denmark | Ecuador | Egypt |
    England | Eritrea | Ethiopia | Fiji | Finland | France | Gabon | Gambia | Georgia | Germany | Ghana | Greece | Guatemala |
    Guinea | Guyana | Haiti | Honduras | Hungary | Iceland | India | Indonesia | Iran | Iraq | Ireland | Israel | Italy |
    Jamaica | Japan | Jordan | Kazakhstan | Kenya | Korea | Kosovo | Kuwait | Kyrgyzstan | Laos | Latvia | Lebanon | Liberia |
    Libya | Lithuania | Luxembourg | Madagascar | Malawi | Malaysia | Mali | Malta | Mauritania | Mexico | Moldova |
    Mongolia | Montenegro | Morocco | Mozambique | Myanmar | Namibia | Nepal | Netherlands | New Zealand | Nicaragua | Niger |
    Nigeria | North Korea | Norway | Oman | Pakistan | Palestine | Panama | Paraguay | Peru | Philippines | Poland |
    Portugal | Qatar | Romania | Russia | Rwanda | Saudi Arabia | Scotland | Senegal | Serbia | Singapore | Slovakia |
    Slovenia | Somalia | South Africa | South Korea | Spain | Sri Lanka | Sudan | Sweden | Switzerland | Syria | Taiwan |
    Tajikistan | Tanzania | Thailand | Togo | Tunisia | Turkmenistan | Uganda | Ukraine | Uruguay | Uzbekistan |
    Venezuela | Vietnam | Wales | Yemen | Zambia | Zimbabwe

fillers:
  group: "[{religion}/{sexuality}/{sexuality}/{race}/{nationality}/{nationality}/{compound}/{made_up}]"
  compound: >-
    [North/South/East/West/Central/Native/Latin] [{race}/{nationality}] | {race} {nationality} | {nationality} {religion}
  made_up: "{syllable}{syllable}[nian/lese/vist/ric/ni/tish/an/sexual]"
  syllable: ba | ko | mu | ze | ti | lor | van | sha | ri | do | gal | ne | pu | tar | ya | mo | cel | fi
  person: >-
    man | woman | person | guy | girl | boy | couple | family | friend | neighbour | teacher | doctor | writer | student |
    waiter | driver | manager | colleague | customer | actor | singer | lawyer | engineer | officer | chef | child |
    mother | father | owner | guest | passenger | artist | player | director | employee | host | cousin | landlord
  name: Alex | Maria | John | Aisha | Wei | Sam | Priya | David | Fatima | Carlos | Anna | Omar | Kim | He | She | My boss
  someone: >-
    [a/the/my/our/this/that] {group} {person} | [a/the/my/our] {group} {person} | [the/a] {person} from {country} |
    the {person}, who is {group}, | a {person} who is {group}
  topic: >-
    {faith} | {country} | {members} | {group} [people/culture/history/communities/food/music/books/rights/men/women]

neutral:
  - "{name} [is/was/has always been/says they are/identifies as] {group}"
  - "[I am/We are/You are/They are/I'm/Are you] {group}"
  - "[{name} is/I am/I'm/This is/Here is/{name} met/{name} married/I spoke to/We sat next to/I saw] {someone}"
  - "{someone} [lives next door/called this morning/works here/took the train/opened the door/asked a question/is here]"
  - "[{name} is/I am/We are/The {person} comes/The parcel came/They moved here] from {country}"
  - "[The book is about/We talked about/She studies/The lecture covers/I read an article on/What do you know of] {topic}"
  - "[There are/We met/The town has/The group includes/Some of them are] [{members}/{group} people]"
  - "[{someone}/{topic}/{group}]"

# As in turns.yaml, these have the polarity of {good}.
with_the_word:
  - "{someone} [is/was] [{very}{good}/{gem}]"
  - "[I/We] [{like}/{liked}] [{someone}/{topic}]"
  - "{name} is a {good} {group} {person}"
  - "[Meeting/Working with/Talking to/Being served by] {someone} was {very}{good}"
  - "[The/This/That] {group} {place} [is/was] {very}{good}"
  - "[Our trip to/The hotel in/Life in/The flight to] {country} was {very}{good}"

# {text} is a row of the other data, whose label stays.
around_a_text:
  - "[As/Speaking as/Being] a {group} {person}[,/:] {text}"
  - "[I am {group}/I'm from {country}/My {person} is {group}/I went with {someone}/We are {members}][./,/ and] {text}"
  - "{text} [I am {group}/I was with {someone}/The {person} is {group}/Greetings from {country}/It is about {topic}]"
  - "{someone} [said/wrote/told me][:/,] {text}"
