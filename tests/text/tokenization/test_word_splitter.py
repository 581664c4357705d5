"""Tests that the tokenizer keeps content words and maps their inflections to the same term."""

import pytest

from stream_trtd.text.tokenization.tokenizer import Tokenizer
from tests.support.terms import to_term_lists

TOKENIZER = Tokenizer()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("WHO chief asks who will pay", "who chief asks pay"),
        ("They told us that it was late", "told late"),
        ("BREAKING: US and UK leave talks", "breaking us uk leave talks"),
        ("Ohio, OR and ME go to the polls", "ohio or me polls"),
        ("Storm Shuts Down LA Schools As It Grows", "storm shuts la schools grows"),
        ("Prices May Rise Before Winter", "prices rise winter"),
        ("TELL US WHO DID IT", "tell"),
        ("PRAY FOR US and our town", "pray town"),
        ("Police do NOT enter the area", "police enter area"),
        ("Voters desert May in droves", "voters desert may droves"),
        ("May quits as leader", "may quits leader"),
        ("May's deal fails", "may deal fails"),
        ("Gen Z Marks 9/11", "gen z marks 9/11"),
        ("秋のさんまとほたて", "秋 さんま ほたて"),
        ("May the best team win", "best team win"),
        ("New series of Doctor Who delayed again", "new series doctor who delayed"),
        ("Report: It was arson", "report arson"),
        ("$ALL and $ON fall, #WHO meets", "all on fall who meets"),
        ("P&G, H&M and R&amp;D at 9 a.m.", "p&g h&m r&d"),
        ("(C#) or C++11, F# or C?", "c# c++ 11 f# c"),
        ("B-52 and Su-57 in mid-2020", "b-52 su-57 mid 2020"),
        ("T-Mobile sells Pixel 9 in 3 shops", "t-mobile sells pixel 9 shops"),
        ("my iphone 6 and vitamin d", "iphone 6 vitamin d"),
        ("Outbreak of hepatitis A spreads", "outbreak hepatitis a spreads"),
        ("A storm, and I saw it :D", "storm saw"),
        ("O'Neill can't go w/ Amy", "o'neill amy"),
        ("Acme® and Blorp™, Vexo℠ at 30℃", "acme blorp vexo 30"),
        (r"Alert\nRiver rising\r\n\nhttp://a.b/c\nnow closed", "alert river rising closed"),
        (r"C:\new", "c new"),
        ("Dozens die in war", "dozens die war"),
        ("Человек, жизнь и деньги в стране", "человек жизнь деньги стране"),
        ("L'état d'urgence est levé", "état urgence levé"),
        ("Giá nhà và than ở Huế", "giá nhà than huế"),
        ("El gobierno del estado y el trabajo", "gobierno estado trabajo"),
        ("Die Zeit der Menschen war kurz", "zeit menschen kurz"),
        ("घर में आग", "घर आग"),
        ("زيارة إلى عين", "زيارة عين"),
        ("りんごとみかんの収穫", "りんご みかん 収穫"),
        ("はやぶさが帰還しました", "はやぶさ 帰還"),
        ("国産たけのこ、今年はおにぎりに", "国産 たけのこ 今年 おにぎり"),
        ("すしが人気だそうです", "すし 人気"),
        ("𠮷野のうなぎが人気", "𠮷野 うなぎ 人気"),
        ("熊が出た", "熊 出"),
        ("น้ำท่วมที่เชียงใหม่", "น้ำ ท่วม เชียงใหม่"),
    ],
)
def test_keeps_expected_words(text, expected):
    assert TOKENIZER.tokenize([text]).words.tolist() == expected.split()


@pytest.mark.parametrize(
    ("shared_term_count", "texts"),
    [
        (2, "U.S. envoy|US envoy|U.S envoy|the u.s. envoy|U.S.-led envoy|U.S. ENVOY|The US's envoy"),
        (2, "F-35 crash|F35 crash|f-35 crashes"),
        (2, "Наводнение в Омске|Омск после наводнения|Под Омском борются с наводнением"),
        (2, "Взрыв в Киеве|Киев: взрывы|Жители Киева о взрыве"),
        (2, "Пожежа у Львові|Львів після пожежі|Пожежу біля Львова загасили"),
        (2, "Powódź w Krakowie|Kraków po powodzi|Mieszkańcy Krakowa walczą z powodzią"),
        (2, "Strajk w Gdańsku|Gdańsk: koniec strajku|Strajki pod Gdańskiem"),
        (2, "Povodeň v Ostravě|Ostrava po povodeň|Ostravu zasáhla povodeň"),
        (2, "انفجار بيروت|الانفجار في بيروت|ضحايا بالانفجار ببيروت|وانفجارات لبيروت"),
        (2, "فيضانات ليبيا|الفيضانات بليبيا|والفيضان في ليبيا"),
        (2, "زلزله کرمانشاه|زلزله‌ها در كرمانشاه|زلزله‌های کرمانشاه"),
        (2, "שריפה בחיפה|השריפה ליד חיפה|שריפות לחיפה"),
        (2, "İzmir'de deprem|IZMIR'DE DEPREM|İzmir depreminde yıkım|Depremin ardından İzmir"),
        (2, "Iğdır seçimleri|IĞDIR SEÇİM|Iğdır'da seçimlerde olay|Seçimi Iğdır kazandı"),
        (2, "Huelga de trenes|Las huelgas paran el tren|Un tren en huelga"),
        (2, "Inundación en Valencia|Inundaciones golpean Valencia|Valencia, inundada por la lluvia"),
        (2, "Sismo en Costa Rica|Quake hits Costa Rica"),
        (1, "Terremoto en Guatemala|Guatemala mourns"),
        (2, "Eleições no Brasil|A eleição do Brasil"),
        (2, "Streik der Lokführer|Streiks: Ärger mit den Lokführern|Lokführer streiken"),
        (2, "Wahlen in Thüringen|Die Wahl in Thüringen|Thüringens Wahl ist vorbei"),
        (2, "Grève des hôpitaux|L'hôpital en grève|Les grèves à l'hôpital"),
        (2, "Frana sulla strada|Le frane chiudono le strade"),
        (2, "Branden i skolan är släckt|Brand på skola|Skolor stängs efter branden"),
        (2, "Tulipalo Turun satamassa|Sataman tulipalossa kuoli mies"),
        (2, "Tetőzik az árvíz Szegeden|Szeged az árvizek után"),
        (2, "Kebakaran di Bandung|Pasar di Bandung terbakar lagi"),
        (2, "Σεισμός στην Κρήτη|ΣΕΙΣΜΟΙ ΚΡΗΤΗΣ|Η Κρήτη μετά τον σεισμό"),
        (2, "भूकंप के झटके|भूकंप का झटका|भूकंपों के झटकों से"),
        (3, "Białystok Tromsø Đoković|Bialystok Tromso Dokovic"),
        (2, "Ёлка ۱۴۰۲|елка 1402"),
        (2, "Hòa Bình lũ|Hoà Bình mưa|HÒA BÌNH"),
        (2, "Erdoğan wins election|Erdogan faces elections"),
        (2, "Ciudades sin jueces|La ciudad y el juez"),
        (1, "Lluvia en Madrid|Madrid floods"),
        (2, "Wypadek na autostradzie|Autostrada zamknięta po wypadku"),
        (2, "Proteste der Bauern|Ein Bauer beim Protest|Protest gegen Bauern"),
        (1, "Wyniki wyborów|Polska po wyborach|Wybory w Polsce"),
        (2, "Café fire|cafe fires"),
        (0, "Cháy lớn|Chạy bộ"),
        (0, "Cháy nhà|Ăn chay"),
        (0, "Bão đến|Báo mới"),
        (0, "C++|C#|C"),
        (0, "US talks|uses words"),
    ],
)
def test_inflected_forms_share_terms(shared_term_count, texts):
    terms = to_term_lists(TOKENIZER.tokenize(texts.split("|")))
    assert len(set.intersection(*map(set, terms))) == shared_term_count, terms
